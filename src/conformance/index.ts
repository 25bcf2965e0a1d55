/**
 * The tests that every back end must pass, for any test runner. Allow each test 60 seconds.
 *
 * @module jobmap/conformance
 */
import { type DatabaseAdapter, DbQueue } from '../../drivers/db/index.js';
import { StoreQueue } from '../queue/store-queue.js';
import type { BackEnd } from '../store/back-end.js';
import { newId } from '../values/id.js';
import { adapterCases } from './adapter-cases.js';
import { type DriverScene, driverCases } from './driver-cases.js';
import { type Own, type RegisterTest, register, type SuiteJobs } from './harness.js';
import { limitCases } from './limit-cases.js';
import { modelCases } from './model-cases.js';
import { operatingCases } from './operating-cases.js';
import { sagaCases } from './saga-cases.js';
import { storeCases } from './store-cases.js';
import { timeCases } from './time-cases.js';
import { uniqueCases } from './unique-cases.js';
import { workflowCases } from './workflow-cases.js';
import { type QueueScene, workingCases } from './working-cases.js';

export type { DriverScene, RegisterTest, SuiteJobs };

/**
 * Registers the tests of the Driver contract. `stage` is called for each test, makes an empty queue
 * in the back end, and gives a function that opens queue objects on it.
 */
export function testDriver(
  test: RegisterTest,
  stage: () => Promise<DriverScene['open']> | DriverScene['open'],
): void {
  register(test, driverCases, async (own) => {
    const open = await stage();
    return { open: (options) => own(open(options)) } satisfies DriverScene;
  });
}

/** Registers all tests for a `DatabaseAdapter`. `stage` is called for each test, and gives one on an empty table. */
export function testAdapter(
  test: RegisterTest,
  stage: () => Promise<DatabaseAdapter> | DatabaseAdapter,
): void {
  register(test, adapterCases, stage);
  testDriver(test, async () => {
    const adapter = await stage();
    return (options) => new DbQueue<SuiteJobs>({ ...options, adapter });
  });
}

/**
 * Registers all tests for a back end that implements the Store contract. `options` gives the back
 * end's own options, such as its `url`. Each test uses a new namespace there, and leaves it behind.
 */
export function testStore<Options extends object>(
  test: RegisterTest,
  backEnd: BackEnd<Options>,
  options: () => Promise<Options> | Options,
): void {
  const stage = async (
    own: Own,
  ): Promise<QueueScene & { openStore(suffix?: string): ReturnType<QueueScene['openStore']> }> => {
    const given = await options();
    const namespace = `test_${newId().slice(-12)}`;
    return {
      open: (more) => own(new StoreQueue<SuiteJobs>(backEnd, { ...given, namespace, ...more })),
      openStore: async (suffix = '') => own(await backEnd.prepare(given)(namespace + suffix)),
    };
  };
  register(test, { ...storeCases, ...modelCases }, async (own) => ({ open: (await stage(own)).openStore }));
  register<QueueScene>(test, { ...driverCases, ...workingCases, ...operatingCases }, stage);
  register<QueueScene>(
    test,
    { ...uniqueCases, ...limitCases, ...timeCases, ...workflowCases, ...sagaCases },
    stage,
  );
}
