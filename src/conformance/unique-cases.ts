import assert from 'node:assert/strict';
import { keyKind } from '../unique/keys.js';
import { deferred } from '../values/timers.js';
import { assertHas, type Cases, range, until } from './harness.js';
import type { QueueScene } from './working-cases.js';

const REPLACE = { key: 'k', onConflict: 'replace' } as const;

export const uniqueCases: Cases<QueueScene> = {
  async 'of concurrent adds with one key, on any connections, one is stored and all get its id'({ open }) {
    const queues = [open(), open(), open()];
    const duplicates: boolean[] = [];
    for (const queue of queues) queue.on('afterPush', ({ duplicate }) => duplicates.push(duplicate));
    const adds = range(60).map((index) =>
      queues[index % 3]?.addJob('job', { payload: index, unique: `k${index % 2}` }),
    );
    assert.equal(new Set(await Promise.all(adds)).size, 2);
    assert.equal(duplicates.filter((duplicate) => !duplicate).length, 2);
    assertHas(await open().stats(), { waiting: 2 });
  },

  async 'a key is free once its job has ended in any way, and is then no longer stored'({ open, openStore }) {
    const queue = open().setHandler('job', ({ payload }) => (payload ? Promise.reject(new Error('no')) : 0));
    queue.on('afterFail', () => {});
    const endings = [
      () => queue.drain(),
      () => queue.drain(),
      (id: string) => queue.cancel(id),
      (id: string) => queue.remove(id),
    ];
    const ids = new Set<string>();
    for (const [index, end] of endings.entries()) {
      const id = await queue.addJob('job', { payload: index, unique: 'k', attempts: 1 });
      assert.equal(await queue.addJob('other', { payload: 0, unique: 'k' }), id);
      ids.add(id);
      await end(id);
    }
    assert.equal(ids.size, endings.length);
    assert.deepEqual(await (await openStore()).getRecords(keyKind('default'), ['k']), []);
  },

  async 'a key with a period outlasts its job, and goes when the period ends'({ open, openStore }) {
    const queue = open().setHandler('job', () => {});
    void queue.run();
    const long = await queue.addJob('job', { payload: 0, unique: { key: 'long', for: '1h' } });
    const short = await queue.addJob('job', { payload: 0, unique: { key: 'short', for: '50ms' } });
    await queue.waitFor(long);
    assert.equal(await queue.addJob('job', { payload: 0, unique: 'long' }), long);
    const store = await openStore();
    await until(async () => (await store.getRecords(keyKind('default'), ['short'])).length === 0);
    assert.notEqual(await queue.addJob('job', { payload: 0, unique: 'short' }), short);
  },

  async 'a rejected duplicate names the existing job, and takes its whole call with it and no other'({
    open,
  }) {
    const queue = open();
    const existingId = await queue.addJob('job', { payload: 0, unique: 'k' });
    const refused = queue.addJobs([
      { name: 'job', payload: 1, unique: 'new' },
      { name: 'job', payload: 2, unique: { key: 'k', onConflict: 'reject' } },
    ]);
    const beside = queue.addJobs([
      { name: 'job', payload: 3, unique: 'new' },
      { name: 'job', payload: 4, unique: 'new' },
      { name: 'job', payload: 5, unique: 'k', queue: 'another' },
      { name: 'job', payload: 6 },
    ]);
    await assert.rejects(refused, { name: 'DuplicateJobError', code: 'DUPLICATE_JOB', existingId });
    const ids = await beside;
    assert.deepEqual([ids[1], new Set([existingId, ...ids]).size], [ids[0], 4]);
    assert.deepEqual(
      (await queue.listJobs()).jobs.map(({ payload }) => payload),
      [0, 3, 6],
    );
  },

  async 'replace swaps a job that has not started, and says why that was cancelled'({ open }) {
    const ran: unknown[] = [];
    const queue = open().setHandler('job', ({ payload }) => void ran.push(payload));
    const first = await queue.addJob('job', { payload: 1, unique: REPLACE, delay: '1h' });
    const ids = await Promise.all([2, 3].map((payload) => queue.addJob('job', { payload, unique: REPLACE })));
    await queue.drain();
    assert.deepEqual([ran, await queue.status(ids[0] as string)], [[3], 'done']);
    const replaced = await queue.getJob(first);
    assert.deepEqual([replaced?.status, replaced?.errors[0]?.code], ['cancelled', 'JOB_REPLACED']);
  },

  async 'behind a running job, replace queues exactly one run, of the latest'({ open }) {
    const [producer, queue] = [open(), open()];
    const log: string[] = [];
    const gate = deferred();
    queue.setHandler('job', async ({ payload }) => {
      log.push(`start ${payload}`);
      await gate.promise;
      log.push(`end ${payload}`);
    });
    void queue.run({ concurrency: 5 });
    await producer.addJob('job', { payload: 1, unique: REPLACE });
    await until(() => log.length > 0);
    await producer.addJob('job', { payload: 2, unique: REPLACE });
    const last = await producer.addJob('job', { payload: 3, unique: REPLACE });
    assertHas(await producer.stats(), { reserved: 1, blocked: 1, waiting: 0 });
    gate.resolve();
    await producer.waitFor(last);
    assert.deepEqual(log, ['start 1', 'end 1', 'start 3', 'end 3']);
  },
};
