import assert from 'node:assert/strict';
import type { ListOptions } from '../queue/job-filter.js';
import type { StoreQueue } from '../queue/store-queue.js';
import { newId } from '../values/id.js';
import { heard } from './driver-cases.js';
import { aborted, assertHas, type Cases, range, type SuiteJobs, until } from './harness.js';
import type { QueueScene } from './working-cases.js';

/** The payloads of all pages of a list. */
async function listed(
  queue: StoreQueue<SuiteJobs>,
  filter: ListOptions<keyof SuiteJobs> = {},
): Promise<unknown[]> {
  const payloads: unknown[] = [];
  let cursor: string | null = null;
  do {
    const page: Awaited<ReturnType<typeof queue.listJobs>> = await queue.listJobs({
      limit: 2,
      ...filter,
      cursor,
    });
    payloads.push(...page.jobs.map(({ payload }) => payload));
    cursor = page.cursor;
  } while (cursor);
  return payloads;
}

const fail = (): Promise<never> => Promise.reject(new Error('no'));

/** Inspecting and operating jobs on a store. */
export const operatingCases: Cases<QueueScene> = {
  async 'a job shows what it was added with, and how it ended'({ open }) {
    const queue = open();
    const options = { priority: -3, group: 'tenant', tags: ['a'], meta: { when: new Date(1) } };
    const id = await queue.addJob('job', { payload: 1n, ...options });
    assertHas(await queue.getJob(` ${id.toUpperCase()}\n`), {
      id,
      status: 'waiting',
      attempt: 0,
      payload: 1n,
      ...options,
    });
    await queue.setHandler('job', async () => new Set([await queue.status(id)])).drain();
    const job = await queue.getJob(id);
    assertHas(job, { status: 'done', attempt: 1, result: new Set(['reserved']), runAt: undefined });
    assert.ok(job?.startedAt && job.finishedAt && job.startedAt <= job.finishedAt);
  },

  async 'an unknown id is null, false or a JobNotFoundError'({ open }) {
    const queue = open();
    for (const id of [newId(), "no' id"]) {
      const answers = [
        queue.status(id),
        queue.getJob(id),
        queue.cancel(id),
        queue.remove(id),
        queue.deadLetter.replay(id),
      ];
      assert.deepEqual(await Promise.all(answers), [null, null, false, false, false]);
      await assert.rejects(queue.waitFor(id), { code: 'JOB_NOT_FOUND' });
    }
  },

  async 'a delayed job counts as waiting once due, even with no worker'({ open }) {
    const queue = open();
    const id = await queue.addJob('job', { payload: 'due', delay: '20ms' });
    await queue.addJobs([
      { name: 'job', payload: 'now' },
      { name: 'job', payload: 'later', runAt: '2999-01-01T00:00Z' },
    ]);
    await until(async () => (await queue.status(id)) === 'waiting' && (await queue.stats()).waiting === 2);
    assert.deepEqual(await queue.stats(), {
      waiting: 2,
      delayed: 1,
      blocked: 0,
      reserved: 0,
      done: 0,
      failed: 0,
      cancelled: 0,
    });
    assert.deepEqual(await listed(queue, { status: 'waiting', limit: 1 }), ['now', 'due']);
    assert.deepEqual(await listed(queue, { status: 'waiting', order: 'desc' }), ['due', 'now']);
    assert.deepEqual(await listed(queue, { status: 'delayed', order: 'desc' }), ['later']);
  },

  async 'jobs are found by status, name, group, tag, time and text, in either order'({ open }) {
    const queue = open();
    heard(queue, 'afterFail');
    const texts = ['one', 'say "Ünïcode" 100%', 'three', `${'x'.repeat(20_000)} ünïcode`, 'five'];
    await queue.addJobs([
      { name: 'job', payload: texts[0], delay: '1h', group: 'g' },
      { name: 'other', payload: texts[1], attempts: 1, tags: ['t', 'u'] },
      { name: 'job', payload: texts[2], priority: 5, group: 'g', tags: ['u'] },
      { name: 'other', payload: texts[3], attempts: 1 },
      { name: 'job', payload: texts[4] },
      { name: 'job', payload: 'elsewhere', queue: 'another' },
    ]);
    await queue.setHandlers({ job: () => {}, other: fail }).drain();
    const [past, future] = [Date.now() - 600_000, Date.now() + 600_000];
    const searches: [ListOptions<keyof SuiteJobs>, number[]][] = [
      [{}, [0, 1, 2, 3, 4]],
      [{ status: 'done' }, [2, 4]],
      [{ status: ['failed', 'delayed'] }, [0, 1, 3]],
      [{ name: 'other' }, [1, 3]],
      [{ group: 'g' }, [0, 2]],
      [{ tag: 'u', name: 'job' }, [2]],
      [{ text: 'ÜNÏCODE', status: 'failed', finishedAfter: past, finishedBefore: future }, [1, 3]],
      [{ text: '" 100%' }, [1]],
      [{ createdAfter: past, finishedBefore: future }, [1, 2, 3, 4]],
      [{ createdBefore: past }, []],
      [{ status: 'done', finishedAfter: future }, []],
    ];
    for (const [filter, indexes] of searches) {
      const expected = indexes.map((index) => texts[index]);
      assert.deepEqual(await listed(queue, filter), expected);
      assert.deepEqual(await listed(queue, { ...filter, order: 'desc' }), expected.reverse());
    }
  },

  async 'waitFor gives the result, or throws how the job ended'({ open }) {
    const [client, worker] = [open(), open()];
    heard(worker, 'afterFail');
    const later = await client.addJob('job', { delay: '1h' });
    await assert.rejects(client.waitFor(later, { timeout: '10ms' }), { code: 'WAIT_TIMEOUT' });
    void worker.setHandlers({ job: ({ payload }) => [payload], other: fail }).run({ poll: { max: '50ms' } });
    assert.deepEqual(await client.waitFor(await client.addJob('job', { payload: new Date(7) })), [
      new Date(7),
    ]);
    await assert.rejects(client.waitFor(await client.addJob('other', { attempts: 1 })), {
      code: 'JOB_FAILED',
      message: /no$/,
    });
    await Promise.all([
      assert.rejects(client.waitFor(later), { code: 'JOB_CANCELLED' }),
      worker.cancel(later),
    ]);
  },

  async 'cancel ends a waiting job, and reaches a handler on another connection'({ open }) {
    const [operator, worker] = [open(), open()];
    const [cancels, done] = [heard(operator, 'afterCancel'), heard(worker, 'afterExec')];
    const [waiting, running] = (await operator.addJobs([
      { name: 'job', payload: 1 },
      { name: 'job', payload: 2 },
    ])) as [string, string];
    assert.deepEqual([await operator.cancel(waiting), await operator.cancel(waiting)], [true, false]);
    const reasons: unknown[] = [];
    worker.setHandler('job', async ({ id, signal }) =>
      reasons.push(await operator.cancel(id), await aborted(signal)),
    );
    await worker.drain();
    assertHas(reasons[1], { code: 'JOB_CANCELLED', jobId: running });
    assert.deepEqual([cancels.map(({ payload }) => payload), done], [[1, 2], []]);
    assertHas(await operator.stats(), { cancelled: 2, done: 0 });
  },

  async 'a paused queue takes jobs and starts none, on any connection, until resumed'({ open }) {
    const [operator, worker] = [open(), open()];
    const done = heard(worker, 'afterExec');
    await operator.pause();
    await operator.addJobs([{ name: 'job' }, { name: 'job', queue: 'unpaused' }]);
    await worker.setHandler('job', () => {}).drain({ queues: ['default', 'unpaused'] });
    assert.deepEqual([done.map(({ queue }) => queue), await worker.isPaused()], [['unpaused'], true]);
    assertHas(await worker.health(), { paused: true });
    void worker.run();
    await operator.resume();
    await until(() => done.length === 2);
  },

  async 'dead letters are listed, replayed with new attempts, and purged'({ open }) {
    const queue = open();
    const failures = heard(queue, 'afterFail');
    const [first] = await queue.addJobs(
      range(700).map((payload) => ({ name: 'job', payload, attempts: 1, group: `g${payload % 7}` })),
    );
    await queue.setHandler('job', fail).drain({ concurrency: 10 });
    assert.equal((await queue.deadLetter.list({ group: 'g0', limit: 1000 })).jobs.length, 100);
    assert.deepEqual(
      [await queue.deadLetter.replay(first as string), await queue.deadLetter.replay(first as string)],
      [true, false],
    );
    assert.equal(await queue.deadLetter.replayAll({ group: 'g1' }), 100);
    await queue.setHandler('job', ({ attempt }) => attempt).drain();
    const job = await queue.getJob(first as string);
    assertHas({ ...job, errors: job?.errors.length }, { status: 'done', result: 1, errors: 1 });
    assert.deepEqual(
      [await queue.deadLetter.purge({ before: new Date(2e11) }), await queue.deadLetter.purge()],
      [0, 599],
    );
    assert.equal(failures.length, 700);
  },

  async 'remove and purge take only what they name'({ open }) {
    const queue = open();
    await queue.addJobs(range(3).map(() => ({ name: 'job' })));
    await queue.setHandler('job', () => {}).drain();
    const [removed] = await queue.addJobs([{ name: 'job' }, { name: 'job' }, { name: 'job', delay: '1h' }]);
    assert.deepEqual(
      [await queue.remove(removed as string), await queue.status(removed as string)],
      [true, null],
    );
    assert.deepEqual(
      [await queue.purge({ status: ['done', 'failed'] }), await queue.purge({ status: 'delayed' })],
      [3, 1],
    );
    assertHas(await queue.stats(), { waiting: 1, delayed: 0, done: 0 });
  },

  async 'retention keeps the newest finished jobs, and every unfinished one'({ open }) {
    const queue = open({ retention: { done: { count: 5 }, failed: { age: '1ms' }, cancelled: false } });
    heard(queue, 'afterFail');
    await queue.addJobs([
      ...range(3000).map((payload) => ({ name: 'job' as const, payload })),
      { name: 'other', attempts: 1 },
    ]);
    await queue.addJob('job', { payload: 'unfinished', delay: '1h' });
    await queue.cancel(await queue.addJob('job'));
    await queue.setHandlers({ job: () => {}, other: fail }).drain();
    await until(async () => (await queue.stats()).done === 5);
    assert.deepEqual(await listed(queue), [2995, 2996, 2997, 2998, 2999, 'unfinished']);
  },

  async 'retention takes no result from under a waitFor'({ open }) {
    const [client, worker] = [open(), open({ retention: { done: { count: 1 } } })];
    const own = open({ name: 'own', retention: { done: false } });
    for (const queue of [worker, own]) {
      void queue.setHandler('job', ({ payload }) => payload).run({ concurrency: 10, poll: { max: '50ms' } });
    }
    for (const queue of [client, own]) {
      const results = range(300).map(async (payload) =>
        queue.waitFor(await queue.addJob('job', { payload })),
      );
      assert.deepEqual(await Promise.all(results), range(300));
    }
  },
};
