import assert from 'node:assert/strict';
import type { StoreQueueOptions } from '../queue/store-options.js';
import type { StoreQueue } from '../queue/store-queue.js';
import type { Store } from '../store/store.js';
import { deferred } from '../values/timers.js';
import { heard } from './driver-cases.js';
import { aborted, assertHas, type Cases, range, type SuiteJobs, until } from './harness.js';
import { read, update, write } from './store-calls.js';

/** Opens queue objects, and bare connections, on one empty namespace. */
export interface QueueScene {
  open(options?: StoreQueueOptions<SuiteJobs>): StoreQueue<SuiteJobs>;
  openStore(): Promise<Store>;
}

/** How workers behave on a store. */
export const workingCases: Cases<QueueScene> = {
  async 'jobs run by priority, and then in the order they were added'({ open }) {
    const queue = open();
    const jobs = range(1500).map((payload) => ({
      name: 'job' as const,
      payload,
      priority: [0, 1000, -1000, 1][payload % 4] as number,
    }));
    await queue.addJobs(jobs.slice(0, 1490));
    for (const { name, ...job } of jobs.slice(1490)) await queue.addJob(name, job);
    const order: unknown[] = [];
    await queue.setHandler('job', ({ payload }) => void order.push(payload)).drain();
    assert.deepEqual(
      order,
      jobs.sort((a, b) => b.priority - a.priority).map(({ payload }) => payload),
    );
  },

  async 'a worker serves its queues in the order given, and no others'({ open }) {
    const queue = open();
    await queue.addJobs(
      ['low', 'high', 'unserved', 'low', 'high'].map((name) => ({ name: 'job', queue: name })),
    );
    const order: string[] = [];
    await queue.setHandler('job', (job) => void order.push(job.queue)).drain({ queues: ['high', 'low'] });
    assert.deepEqual(order, ['high', 'high', 'low', 'low']);
    assertHas(await open({ name: 'unserved' }).stats(), { waiting: 1 });
  },

  async 'prefetched jobs go back while a slow one runs, and keep their order'({ open }) {
    const queue = open();
    await queue.addJobs(range(400).map((payload) => ({ name: 'job', payload })));
    const order: unknown[] = [];
    queue.setHandler('job', async ({ payload }) => {
      if (payload === 200) await until(async () => (await queue.stats()).reserved === 1);
      order.push(payload);
    });
    await queue.drain();
    assert.deepEqual(order, range(400));
  },

  async 'a handler at its own limit keeps its order and holds up no other'({ open }) {
    const queue = open();
    await queue.addJobs([
      ...range(30).map((payload) => ({ name: 'job' as const, payload })),
      { name: 'other' },
    ]);
    const otherRan = deferred();
    const order: unknown[] = [];
    let running = 0;
    const limited = async ({ payload }: { payload: unknown }): Promise<void> => {
      order.push(++running === 1 ? payload : 'over the limit');
      await otherRan.promise;
      running--;
    };
    queue.setHandler('job', limited, { concurrency: 1 }).setHandler('other', () => otherRan.resolve());
    await queue.drain({ concurrency: 5 });
    assert.deepEqual(order, range(30));
  },

  async 'a retry waits out its backoff, with its error on record'({ open }) {
    const queue = open();
    const id = await queue.addJob('job', { backoff: { delay: '1h' } });
    await queue
      .setHandler('job', () => Promise.reject(Object.assign(new TypeError('no'), { code: 'E_NO' })))
      .drain();
    const job = await queue.getJob(id);
    assertHas(job, { status: 'delayed', attempt: 1 });
    assertHas(job?.errors[0], { name: 'TypeError', message: 'no', code: 'E_NO', attempt: 1 });
    assert.equal(Math.round((Number(job?.runAt) - Number(job?.startedAt)) / 60_000), 60);
  },

  async 'progress can be read by others while the job runs'({ open }) {
    const [worker, observer] = [open(), open()];
    const id = await observer.addJob('job');
    worker.setHandler('job', async ({ progress }) => {
      for (const step of range(100)) void progress({ step });
      await until(
        async () => ((await observer.getJob(id))?.progress as { step: number } | undefined)?.step === 99,
      );
      void progress('finished');
    });
    await worker.drain();
    assertHas(await observer.getJob(id), { status: 'done', progress: 'finished', errors: [] });
  },

  async 'an extended job outlasts its ttr and its first lease'({ open }) {
    const [worker, sweeper] = [open(), open({ heartbeat: '50ms' })];
    const id = await worker.addJob('job', { ttr: '500ms' });
    worker.setHandler('job', async ({ extend, signal }) => {
      await extend('1m');
      const leaseWouldEnd = Date.now() + 2800;
      void sweeper.setHandler('job', () => 'stolen').run();
      await until(() => Date.now() > leaseWouldEnd);
      return signal.aborted;
    });
    await worker.drain();
    assertHas(await worker.getJob(id), { status: 'done', result: false, crashes: 0 });
  },

  async 'a result that cannot be stored leaves the job done, and is reported'({ open }) {
    const queue = open();
    const errors = heard(queue, 'error');
    const id = await queue.addJob('job');
    await queue.setHandler('job', () => ({ callback() {} })).drain();
    assertHas(await queue.getJob(id), { status: 'done', result: undefined });
    assert.match(errors[0]?.message ?? '', /result\.callback is a function/);
  },

  async 'a worker whose job was taken cannot finish it, and its signal aborts'({ open, openStore }) {
    const [worker, store] = [open(), await openStore()];
    const [done, errors] = [heard(worker, 'afterExec'), heard(worker, 'error')];
    const ids = await worker.addJobs([{ name: 'job' }, { name: 'other' }]);
    const steal = async (id: string): Promise<unknown> =>
      write(store, update(await read(store, id), { lease: 'thief/1' }));
    const reasons: unknown[] = [];
    worker.setHandlers({
      job: ({ id }) => steal(id),
      other: ({ id, signal }) => steal(id).then(async () => reasons.push(await aborted(signal))),
    });
    await worker.drain();
    assertHas(reasons[0], { code: 'LEASE_LOST' });
    assert.deepEqual([done, errors.map(({ code }) => code)], [[], ['LEASE_LOST', 'LEASE_LOST']]);
    for (const id of ids) assertHas(await read(store, id), { status: 'reserved', lease: 'thief/1' });
  },

  async 'a job is taken back when its lease has ended, and not before'({ open, openStore }) {
    const [queue, store] = [open(), await openStore()];
    const recovered = heard(queue, 'afterRecover');
    const [ended, current] = (await queue.addJobs(
      ['ended', 'current'].map((payload) => ({ name: 'job', payload, attempts: 1 })),
    )) as [string, string];
    const now = await store.now();
    await write(
      store,
      update(await read(store, ended), { status: 'reserved', lease: 'unknown/1', at: now - 331_000 }),
    );
    await write(
      store,
      update(await read(store, current), { status: 'reserved', lease: 'unknown/1', at: now - 299_000 }),
    );
    await queue.setHandler('job', () => {}).drain();
    assertHas(await queue.getJob(ended), { status: 'done', attempt: 1, crashes: 1 });
    assert.equal(await queue.status(current), 'reserved');
    assert.deepEqual(
      recovered.map(({ payload, willRetry }) => [payload, willRetry]),
      [['ended', true]],
    );
  },

  async 'a job with a damaged state fails, and can still be shown'({ open, openStore }) {
    const [queue, store] = [open(), await openStore()];
    heard(queue, 'afterFail');
    const id = await queue.addJob('job', { payload: 1 });
    await write(store, update(await read(store, id), { state: '{"errors":7' }));
    await queue.setHandler('job', () => {}).drain();
    const job = await queue.getJob(id);
    assertHas(
      { ...job, code: job?.errors[0]?.code },
      { status: 'failed', payload: 1, code: 'UNREADABLE_JOB' },
    );
  },

  async 'large payloads behind a run of small ones all arrive'({ open }) {
    const queue = open();
    const sizes = [...range(1200).map(() => 1), ...range(24).map(() => 2 ** 20)];
    await queue.addJobs(sizes.map((size) => ({ name: 'job', payload: 'x'.repeat(size) })));
    const seen: number[] = [];
    await queue.setHandler('job', ({ payload }) => void seen.push((payload as string).length)).drain();
    assert.deepEqual(seen, sizes);
  },

  async 'adds that are pending at close are stored'({ open }) {
    const producer = open();
    const adds = range(50).map((payload) => producer.addJob('job', { payload }));
    await Promise.all([producer.close(), ...adds]);
    await assert.rejects(producer.addJob('job'), { code: 'QUEUE_CLOSED' });
    assertHas(await open().stats(), { waiting: 50 });
  },
};
