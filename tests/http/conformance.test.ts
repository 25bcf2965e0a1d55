import { afterAll, describe, expect, test } from 'vitest';
import { HttpQueue } from '../../drivers/http/index.js';
import { register } from '../../src/conformance/harness.js';
import { testDriver } from '../../src/conformance/index.js';
import { limitCases } from '../../src/conformance/limit-cases.js';
import { operatingCases } from '../../src/conformance/operating-cases.js';
import { sagaCases } from '../../src/conformance/saga-cases.js';
import { timeCases } from '../../src/conformance/time-cases.js';
import { uniqueCases } from '../../src/conformance/unique-cases.js';
import { workflowCases } from '../../src/conformance/workflow-cases.js';
import { workingCases } from '../../src/conformance/working-cases.js';
import { serve } from '../../src/server/index.js';
import { QUIET, range, until } from '../server/scene.js';

const servers = [];
afterAll(() => Promise.all(servers.map((server) => server.close())));

async function stage() {
  const server = await serve({
    url: 'memory:',
    port: 0,
    token: 'secret',
    logger: QUIET,
    maxBodyBytes: 2 ** 27,
  });
  servers.push(server);
  return (options) => new HttpQueue({ url: server.url, token: 'secret', logger: QUIET, ...options });
}

describe('the Driver contract', () => testDriver(test.concurrent, stage));

/** These set what is the server's to set, or reach past the queue into the store. */
const OF_STORES = /\b(?:retention|openStore|namespace)\b/;
/** These time the starts of handlers. A server counts a job as it hands it out, and the way there varies. */
const OF_STARTS = /\bassertRate\b/;
const ofQueues = (cases) =>
  Object.fromEntries(Object.entries(cases).filter(([, run]) => !OF_STORES.test(run) && !OF_STARTS.test(run)));

describe("a store's promises, kept over HTTP", () => {
  const all = { ...workingCases, ...operatingCases, ...uniqueCases, ...limitCases };
  register(
    test.concurrent,
    ofQueues({ ...all, ...timeCases, ...workflowCases, ...sagaCases }),
    async (own) => {
      const open = await stage();
      return { open: (options) => own(open(options)) };
    },
  );
});

test("a queue's rate is shared by all workers", async ({ onTestFinished }) => {
  const open = await stage();
  const [workers, starts] = [range(3).map(() => open()), []];
  onTestFinished(() => Promise.all(workers.map((worker) => worker.close())));
  await workers[0].limits.set({ rate: { max: 4, per: '150ms' } });
  await workers[0].addJobs(range(12).map(() => ({ name: 'job' })));
  const before = Date.now();
  for (const worker of workers)
    void worker.setHandler('job', () => void starts.push(Date.now())).run({ concurrency: 5 });
  await until(() => starts.length === 12);
  expect(starts.filter((at, index) => at < before + 150 * Math.floor(index / 4))).toEqual([]);
});
