import { expect, test } from 'vitest';
import { openQueue, range } from '../core/queues.js';

const job = { name: 'job' };

test("a job that waits for room at its handler uses none of its group's rate", async () => {
  const queue = openQueue();
  await queue.limits.set({ eachGroup: true, rate: { max: 5, per: '1h' } });
  queue.setHandler('job', () => new Promise(setImmediate), { concurrency: 1 }).setHandler('other', () => {});
  await queue.addJobs(range(18).map((index) => ({ ...job, group: `g${index % 3}` })));
  await queue.drain({ concurrency: 8 });
  expect(await queue.stats()).toMatchObject({ done: 15, waiting: 3 });
});
