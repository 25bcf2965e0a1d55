import { expect, test } from 'vitest';
import { chain, defineWorkflow, group } from '../../src/index.js';
import { nextTurn, openQueue, range, sharedQueues, until } from '../core/queues.js';

const job = { name: 'job' };

test("a job that waits for room at its handler uses none of its group's rate", async () => {
  const queue = openQueue();
  await queue.limits.set({ eachGroup: true, rate: { max: 5, per: '1h' } });
  queue.setHandler('job', () => nextTurn(), { concurrency: 1 }).setHandler('other', () => {});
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

test('many long chains side by side do not read their earlier results at every step', async () => {
  let reads = 0;
  const queue = sharedQueues((store) => ({
    getRecords(kind, keys) {
      reads += keys.filter((key) => key.includes('/r')).length;
      return store.getRecords(kind, keys);
    },
  }))();
  for (const _ of range(5)) await queue.workflows.start(chain(range(90).map(() => job)));
  await queue.setHandler('job', () => 1).drain();
  expect((await queue.stats()).done).toBe(450);
  // Only the first 64 steps of each read all before them.
  expect(reads).toBeLessThan(5 * (64 * 33 + 90));
});

test('a wide cancel is finished by the workers of its steps when the caller has gone', async () => {
  const open = sharedQueues();
  const [caller, worker] = [open({ name: 'web' }), open({ name: 'work' })];
  const id = await caller.workflows.start(
    group(range(2100).map(() => ({ ...job, queue: 'work', delay: '1h' }))),
  );
  await caller.workflows.cancel(id);
  await caller.close();
  void worker.setHandler('job', () => {}).run();
  await until(async () => (await worker.workflows.list()).runs[0].status === 'cancelled');
  expect(await worker.stats()).toMatchObject({ delayed: 0, cancelled: 2100 });
});

test('a step that has begun is not skipped when its condition changes', async () => {
  const queue = openQueue();
  let isUnpaid = true;
  const pay = async ({ sleep }) => {
    isUnpaid = false;
    await sleep('clearing', '5ms');
    return 'paid';
  };
  const id = await queue.workflows.start(defineWorkflow('bill').step('pay', pay, { when: () => isUnpaid }));
  void queue.run();
  expect(await queue.workflows.waitFor(id)).toEqual({ pay: 'paid' });
});

test('a handler may try a step again that has thrown', async () => {
  const queue = openQueue();
  queue.setHandler('job', ({ step }) =>
    step('call', () => Promise.reject(new Error('busy'))).catch(() => step('call', () => 'answer')),
  );
  const id = await queue.addJob('job');
  await queue.drain();
  expect(await queue.getJob(id)).toMatchObject({ status: 'done', result: 'answer' });
});

test('a run by hand does not hide an unfinished job from overlap: skip', async () => {
  const queue = openQueue();
  await queue.pause();
  await queue.schedules.set('often', { ...job, every: '10ms', overlap: 'skip' });
  void queue.setHandler('job', () => {}).run();
  await until(async () => (await queue.stats()).waiting === 1);
  await queue.cancel(await queue.schedules.runNow('often'));
  const later = Date.now() + 30;
  await until(async () => (await queue.schedules.get('often')).nextRunAt > later);
  expect((await queue.stats()).waiting).toBe(1);
});

test("a drain uses the queue's whole rate, though the store is slow to hear what a claim left unused", async () => {
  const queue = sharedQueues((store) => ({
    async commit(commit) {
      const isReport = !commit.claim && commit.writes.some(({ kind }) => kind === 'queue');
      if (isReport) await new Promise((resolve) => setTimeout(resolve, 10));
      return store.commit(commit);
    },
    traits: { ...store.traits, lanes: 4 },
  }))();
  await queue.limits.set({ rate: { max: 8, per: '1h' } });
  queue.setHandler('job', () => nextTurn(), { concurrency: 1 }).setHandler('other', () => {});
  await queue.addJobs(range(8).map(() => job));
  await queue.drain({ concurrency: 8 });
  expect((await queue.stats()).done).toBe(8);
});
