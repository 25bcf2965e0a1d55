import { expect, test } from 'vitest';
import { openQueue, range, until } from '../core/queues.js';

const job = { name: 'job' };

test("a job that waits for room at its handler uses none of its group's rate", async () => {
  const queue = openQueue();
  await queue.limits.set({ eachGroup: true, rate: { max: 5, per: '1h' } });
  queue.setHandler('job', () => new Promise(setImmediate), { concurrency: 1 }).setHandler('other', () => {});
  await queue.addJobs(range(18).map((index) => ({ ...job, group: `g${index % 3}` })));
  await queue.drain({ concurrency: 8 });
  expect(await queue.stats()).toMatchObject({ done: 15, waiting: 3 });
});

test.each([{}, { rate: { max: 1, per: '20ms' } }])(
  'with one job at a time and %j, no other gets between two attempts',
  async (limit) => {
    const queue = openQueue();
    await queue.limits.set({ eachGroup: true, concurrency: 1, ...limit });
    const ran = [];
    queue.setHandler('job', async ({ payload }) => {
      if (ran.push(payload) > 1) return;
      await queue.addJob('job', { payload: 'urgent', group: 'a', priority: 5 });
      throw new Error('once');
    });
    await queue.addJob('job', { payload: 'first', group: 'a', backoff: { type: 'fixed', delay: '5ms' } });
    void queue.run({ concurrency: 2 });
    await until(() => ran.length === 3);
    expect(ran).toEqual(['first', 'first', 'urgent']);
  },
);

test('a loop over processNext misses no tick between its calls', async () => {
  const queue = openQueue();
  const ticks = [];
  queue.setHandler('job', ({ scheduledAt }) => ticks.push(scheduledAt));
  await queue.processNext();
  await queue.schedules.set('often', { ...job, every: '100ms', missed: 'skip' });
  const { nextRunAt } = await queue.schedules.get('often');
  await until(() => Date.now() > nextRunAt.getTime() + 70);
  await queue.processNext();
  expect(ticks).toEqual([nextRunAt]);
});
