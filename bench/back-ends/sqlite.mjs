import { join } from 'node:path';
import { startFolder } from '../folder.mjs';
import { jobmap } from '../jobmap.mjs';

const silent = { debug() {}, info() {}, warn() {}, error: console.error };

const plainjob = (name, pollIntervall) => ({
  name,
  isPeer: true,
  drainCount: 20_000,
  async open({ url }) {
    const [{ default: Database }, { better, defineQueue, defineWorker }] = await Promise.all([
      import('better-sqlite3'),
      import('plainjob'),
    ]);
    const queue = defineQueue({
      connection: better(new Database(url.slice('sqlite:'.length))),
      logger: silent,
    });
    return {
      add: async (payload) => queue.add('job', payload),
      addBulk: async (payloads, { delayMs }) => queue.addMany('job', payloads, { delay: delayMs }),
      async work(concurrency, handle) {
        const workers = Array.from({ length: concurrency }, () =>
          defineWorker('job', (job) => handle(JSON.parse(job.data)), {
            queue,
            logger: silent,
            pollIntervall,
          }),
        );
        for (const worker of workers) void worker.start();
        return { stop: () => Promise.all(workers.map((worker) => worker.stop())) };
      },
      close: async () => queue.close(),
    };
  },
});

/** The first is compared with the peers: plainjob keeps done jobs, and does not sync each commit. */
export const contenders = [
  jobmap('jobmap, as plainjob', { durability: 'process-crash', retention: { done: true } }),
  jobmap('jobmap, default retention', { durability: 'process-crash' }),
  jobmap('jobmap, all defaults'),
  plainjob('plainjob'),
  plainjob('plainjob, 10 ms poll', 10),
];

export const targets = { add: 0.8, 'add-100': 4, bulk: 1, 'drain-1': 10, 'drain-10': 10, 'drain-100': 10 };

export const start = () => startFolder((folder) => `sqlite:${join(folder, 'jobs.db')}`);
