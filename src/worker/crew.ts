import { QueueClosedError, QueueError } from '../errors.js';
import type { Connection } from '../queue/connection.js';
import type { Driver, Leave } from '../store/driver.js';
import { checkKeys, checkSignal } from '../values/checks.js';
import { parseDuration } from '../values/duration.js';
import { Alarm, outageDelayMs, sleep } from '../values/timers.js';
import { HandlerTable, type Stations } from './handlers.js';
import { pullStations, type ReserveOptions } from './pull.js';
import { planWork, WORK_OPTIONS, type WorkOptions, type WorkPlan } from './work-options.js';
import { Worker, type WorkerParts } from './worker.js';

/** How long `stop` waits for running jobs: inside the 30 s that orchestrators give. */
export const DEFAULT_GRACE_MS = 25_000;

/** One call to `run`, `drain`, `processNext` or `reserve`. It has a worker once the back end is reached. */
class Shift {
  worker: Worker | undefined;
  isQuiet = false;
  done: Promise<unknown> = Promise.resolve();
  readonly plan: WorkPlan;
  /** Where its jobs come from, if not from the queue's own driver. */
  readonly driver: Driver | undefined;
  readonly #stopped = new AbortController();

  constructor(plan: WorkPlan, driver?: Driver) {
    this.plan = plan;
    this.driver = driver;
  }

  /** Aborts when the shift is told to stop. */
  get stopped(): AbortSignal {
    return this.#stopped.signal;
  }

  work(worker: Worker): Promise<void> {
    this.worker = worker;
    if (this.isQuiet) worker.quiet();
    return worker.work();
  }

  quiet(): void {
    this.isQuiet = true;
    this.worker?.quiet();
  }

  stop(graceMs: number): void {
    this.#stopped.abort();
    this.worker?.stop(graceMs);
  }
}

/** All the workers of one queue object. */
export class Crew {
  readonly handlers = new HandlerTable();
  readonly #parts: Omit<WorkerParts, 'driver' | 'stations'>;
  readonly #connection: Connection;
  readonly #workerId: () => string;
  readonly #shifts = new Set<Shift>();
  #isClosed = false;

  constructor(
    parts: Omit<WorkerParts, 'driver' | 'stations'>,
    connection: Connection,
    workerId: () => string,
  ) {
    this.#parts = parts;
    this.#connection = connection;
    this.#workerId = workerId;
  }

  get isRunning(): boolean {
    return [...this.#shifts].some(({ plan }) => !plan.isSingle);
  }

  get activeJobCount(): number {
    return [...this.#shifts].reduce((sum, { worker }) => sum + (worker?.running ?? 0), 0);
  }

  async work(options: WorkOptions, isDraining: boolean): Promise<void> {
    checkKeys(isDraining ? 'drain' : 'run', options, WORK_OPTIONS);
    const shift = new Shift(planWork(options, this.#parts.setup.name, { isDraining, isSingle: false }));
    const signal = checkSignal(options.signal);
    if (this.isRunning) {
      throw new QueueError(
        'INVALID_STATE',
        'This queue object is already working. Raise "concurrency", or stop it first.',
      );
    }
    await this.#begin(shift, this.handlers, signal, () => shift.stop(DEFAULT_GRACE_MS));
  }

  async drainFrom(driver: Driver, concurrency: number, timeUp: AbortSignal): Promise<void> {
    const plan = planWork({ concurrency }, this.#parts.setup.name, { isDraining: true, isSingle: false });
    const shift = new Shift(plan, driver);
    await this.#begin(shift, this.handlers, timeUp, () => shift.stop(0));
  }

  async processNext(options: Pick<WorkOptions, 'queues'>): Promise<boolean> {
    checkKeys('processNext', options, ['queues']);
    const shift = new Shift(planWork(options, this.#parts.setup.name, { isDraining: true, isSingle: true }));
    await this.#begin(shift, this.handlers);
    return (shift.worker?.started ?? 0) > 0;
  }

  /** Resolves to the job as soon as there is one; its worker goes on until the job has ended. */
  async reserve(options: ReserveOptions): Promise<unknown> {
    checkKeys('reserve', options, ['wait', 'queues', 'signal']);
    const until = performance.now() + parseDuration('wait', options.wait ?? '0s');
    const signal = checkSignal(options.signal);
    for (let isDraining = true; ; isDraining = false) {
      // The first look is never cut short, however brief the wait.
      const shift = new Shift(planWork(options, this.#parts.setup.name, { isDraining, isSingle: true }));
      const timeUp = new Alarm(() => shift.quiet());
      if (!isDraining) timeUp.ringBy(until);
      const job = await new Promise((resolve, reject) => {
        this.#begin(shift, pullStations(resolve), signal, () => shift.quiet()).then(
          () => resolve(null),
          reject,
        );
      }).finally(() => timeUp.clear());
      if (job || shift.stopped.aborted || signal?.aborted || shift.isQuiet) return job;
      // A job that failed before it could be delivered, by its schema say, is no answer.
      if (!shift.worker?.started && performance.now() >= until) return null;
    }
  }

  /** A handler was set. */
  unpark(): void {
    for (const { worker } of this.#shifts) worker?.unpark();
  }

  quiet(): void {
    for (const shift of this.#shifts) shift.quiet();
  }

  async stop(graceMs: number): Promise<void> {
    const shifts = [...this.#shifts];
    for (const shift of shifts) shift.stop(graceMs);
    await Promise.allSettled(shifts.map(({ done }) => done));
  }

  close(graceMs: number): Promise<void> {
    this.#isClosed = true;
    return this.stop(graceMs);
  }

  async #begin(
    shift: Shift,
    stations: Stations,
    signal?: AbortSignal,
    onAbort = (): void => {},
  ): Promise<void> {
    if (this.#isClosed) throw new QueueClosedError();
    if (stations.capacity === 0) {
      throw new QueueError('MISSING_HANDLER', 'This queue has no handlers. Call setHandlers before working.');
    }
    if (signal?.aborted) return;
    signal?.addEventListener('abort', onAbort);
    this.#shifts.add(shift);
    shift.done = this.#serve(shift, stations).finally(() => {
      this.#shifts.delete(shift);
      signal?.removeEventListener('abort', onAbort);
    });
    await shift.done;
  }

  async #serve(shift: Shift, stations: Stations): Promise<void> {
    const { plan, stopped } = shift;
    const joining = this.#join(shift, stations);
    // A store that is locked can keep `joining` waiting for good, and must not keep `stop` waiting too.
    const isStopped = new Promise<undefined>((resolve) =>
      stopped.addEventListener('abort', () => resolve(undefined)),
    );
    const joined = await Promise.race([joining, isStopped]);
    if (!joined || stopped.aborted) {
      joining.then((late) => late?.leave?.()).catch(() => 'nobody needs this worker any more');
      return;
    }
    const { events } = this.#parts.setup;
    const event = { workerId: this.#workerId(), queues: plan.queues, concurrency: plan.concurrency };
    const working = shift.work(joined.worker);
    if (!plan.isSingle) events.emit('workerStart', event);
    await working.finally(joined.leave);
    if (!plan.isSingle) events.emit('workerStop', event);
  }

  /** `run` keeps trying through an outage. The others have a caller who should hear of it. */
  async #join(shift: Shift, stations: Stations): Promise<{ worker: Worker; leave?: Leave } | undefined> {
    const { plan, stopped } = shift;
    for (let failures = 1; !stopped.aborted; failures++) {
      try {
        const driver = shift.driver ?? (await this.#connection.ready());
        const worker = new Worker({ ...this.#parts, driver, stations }, plan);
        return stopped.aborted
          ? undefined
          : { worker, leave: await driver.attend?.(plan.queues, worker, plan.isSingle) };
      } catch (error) {
        if (plan.isDraining || plan.isSingle || !(error as QueueError).retryable) throw error;
        if (!stopped.aborted) this.#parts.setup.events.report(error as QueueError);
        await sleep(outageDelayMs(failures), stopped);
      }
    }
    return undefined;
  }
}
