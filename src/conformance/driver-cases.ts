import assert from 'node:assert/strict';
import { NonRetryableError } from '../errors.js';
import type { EventName, QueueEvents } from '../queue/events.js';
import type { Queue } from '../queue/queue.js';
import type { QueueOptions } from '../queue/queue-options.js';
import { deferred } from '../values/timers.js';
import { aborted, assertHas, type Cases, range, type SuiteJobs, until } from './harness.js';

/** Opens queue objects on one empty queue. */
export interface DriverScene {
  open(options?: QueueOptions<SuiteJobs>): Queue<SuiteJobs>;
}

/** A list that fills with a queue's events of one name. */
export function heard<Name extends EventName>(
  queue: Queue<SuiteJobs>,
  name: Name,
): QueueEvents<SuiteJobs>[Name][] {
  const events: QueueEvents<SuiteJobs>[Name][] = [];
  queue.on(name, (event) => events.push(event));
  return events;
}

const LONE_SURROGATE = '😀'.slice(0, 1);
const AT_ONCE = { type: 'fixed', delay: '0s' } as const;
const POLL = { max: '50ms' } as const;

/** What every back end promises, seen through a queue's events alone. */
export const driverCases: Cases<DriverScene> = {
  async 'a job added by one queue object runs on another'({ open }) {
    const [producer, worker] = [open(), open()];
    const id = await producer.addJob('job', { payload: { to: 'a' }, meta: { trace: 1 }, tags: ['t'] });
    const done = heard(worker, 'afterExec');
    worker.setHandler('job', ({ id, payload, attempt, meta, tags }) => ({
      id,
      payload,
      attempt,
      meta,
      tags,
    }));
    await worker.drain();
    assert.deepEqual(
      done.map(({ result }) => result),
      [{ id, payload: { to: 'a' }, attempt: 1, meta: { trace: 1 }, tags: ['t'] }],
    );
    assert.equal(await worker.processNext(), false);
  },

  async 'values come back as they went in'({ open }) {
    const queue = open();
    // biome-ignore format: compact
    const payloads = [
      undefined, null, '', '~', 0, false, [], {}, `a\0b\uffff${LONE_SURROGATE}😀"\\`, 2 ** 53 - 1, 0.1 + 0.2, [undefined, Number.NaN, -0],
      new Date(5), 2n ** 70n, new Map([[{ key: 1 }, new Set([new Date(6)])]]), new Uint8Array([0, 255]).subarray(1),
      { text: `\0${LONE_SURROGATE}`, bytes: Buffer.from('hi') }, JSON.parse('{"__proto__":1}'),
    ];
    const ids = await queue.addJobs(payloads.map((payload) => ({ name: 'job', payload })));
    const seen = new Map<string, unknown>();
    await queue.setHandler('job', ({ id, payload }) => void seen.set(id, payload)).drain();
    assert.deepEqual([seen.size, ...ids.map((id) => seen.get(id))], [payloads.length, ...payloads]);
  },

  async 'concurrent adds and several workers run each job once'({ open }) {
    const [producer, ...workers] = range(3).map(() => open()) as [Queue<SuiteJobs>, ...Queue<SuiteJobs>[]];
    await Promise.all(range(300).map((payload) => producer.addJob('job', { payload })));
    const runs: number[] = [];
    await Promise.all(
      workers.map((worker) =>
        worker.setHandler('job', ({ payload }) => runs.push(payload as number)).drain({ concurrency: 8 }),
      ),
    );
    assert.deepEqual(
      runs.sort((a, b) => a - b),
      range(300),
    );
  },

  async 'a worker fills its slots and no more'({ open }) {
    const queue = open();
    await queue.addJobs(range(12).map(() => ({ name: 'job' })));
    const full = deferred();
    let most = 0;
    queue.setHandler('job', () => {
      most = Math.max(most, queue.activeJobCount);
      if (most === 4) full.resolve();
      return full.promise;
    });
    await queue.drain({ concurrency: 4 });
    assert.equal(most, 4);
  },

  async 'a delayed job does not start early'({ open }) {
    const queue = open();
    const starts: number[] = [];
    const addedAt = Date.now();
    await queue.addJob('job', { delay: '1s' });
    void queue.setHandler('job', () => starts.push(Date.now())).run({ poll: POLL });
    await until(() => starts.length > 0);
    assert.ok((starts[0] as number) - addedAt >= 1000);
  },

  async 'a failing job is tried as often as it allows, and then fails'({ open }) {
    const queue = open();
    const [errors, failures] = [heard(queue, 'afterError'), heard(queue, 'afterFail')];
    await queue.addJob('job', { attempts: 3, backoff: AT_ONCE });
    void queue
      .setHandler('job', ({ attempt }) => Promise.reject(new Error(`no\0 ${attempt}`)))
      .run({ poll: POLL });
    await until(() => failures.length > 0);
    const told = errors.map(({ attempt, error, willRetry }) => [attempt, error.message, willRetry]);
    assert.deepEqual(told, [
      [1, 'no\0 1', true],
      [2, 'no\0 2', true],
      [3, 'no\0 3', false],
    ]);
    await queue.stop();
    assert.equal(await queue.processNext(), false);
  },

  async 'an error that is not retryable fails the job at once'({ open }) {
    const queue = open();
    const failures = heard(queue, 'afterFail');
    const errors = [
      new NonRetryableError('no'),
      { retryable: false },
      new RangeError('no'),
      { code: 'E_NO' },
    ];
    await queue.addJobs(
      range(4).map((payload) => ({ name: 'job', payload, nonRetryableErrors: ['RangeError', 'E_NO'] })),
    );
    await queue.setHandler('job', ({ payload }) => Promise.reject(errors[payload as number])).drain();
    assert.deepEqual(
      failures.map(({ attempt }) => attempt),
      [1, 1, 1, 1],
    );
  },

  async 'a snooze uses no attempt, and updated meta lasts'({ open }) {
    const queue = open();
    const done = heard(queue, 'afterExec');
    await queue.addJob('job', { attempts: 1, meta: { naps: 0, kept: true } });
    queue.setHandler('job', async ({ meta, update, snooze }) => {
      if (meta.naps === 3) return meta;
      await update({ meta: { naps: Number(meta.naps) + 1 } });
      throw snooze('0s');
    });
    void queue.run({ poll: POLL });
    await until(() => done.length > 0);
    assertHas(done[0], { attempt: 1, result: { naps: 3, kept: true } });
  },

  async 'past its ttr a job is aborted and its attempt fails'({ open }) {
    const queue = open();
    const [failures, done] = [heard(queue, 'afterFail'), heard(queue, 'afterExec')];
    await queue.addJob('job', { ttr: '50ms', attempts: 1 });
    await queue.setHandler('job', ({ signal }) => aborted(signal)).drain();
    assertHas(failures[0]?.error, { code: 'TTR_EXCEEDED' });
    assert.deepEqual(done, []);
  },

  async 'a job handed back at a stop runs again, and ten stops use no attempt'({ open }) {
    await open().addJob('job', { attempts: 1 });
    for (const _ of range(10)) {
      const worker = open();
      const started = deferred<{ attempt: number; signal: AbortSignal }>();
      worker.setHandler('job', (job) => {
        started.resolve(job);
        return aborted(job.signal).then((reason) => Promise.reject(reason));
      });
      const running = worker.run({ poll: POLL });
      const { attempt, signal } = await started.promise;
      await Promise.all([worker.close({ grace: '0s' }), running]);
      assertHas({ attempt, code: signal.reason.code }, { attempt: 1, code: 'WORKER_STOPPED' });
    }
  },

  async 'a worker with no handler leaves the job to one that has, and says so'({ open }) {
    const [old, current] = [open(), open()];
    const [complaints, done] = [heard(old, 'error'), heard(current, 'afterExec')];
    await old.addJob('other', { attempts: 1 });
    await old.setHandler('job', () => {}).drain();
    assert.deepEqual(
      complaints.map(({ code }) => code),
      ['MISSING_HANDLER'],
    );
    void current.setHandler('other', () => {}).run({ poll: POLL });
    await until(() => done.length > 0);
    assertHas(done[0], { name: 'other', attempt: 1 });
  },

  async 'a job that cannot be read fails alone'({ open }) {
    const stranger = open({ serializer: { stringify: () => '<garbage>', parse: () => null } });
    const queue = open();
    const [failures, done] = [heard(queue, 'afterFail'), heard(queue, 'afterExec')];
    await stranger.addJob('job', { payload: 1 });
    await queue.addJob('job', { payload: 2 });
    await queue.setHandler('job', () => {}).drain();
    assertHas(failures[0]?.error, { code: 'UNREADABLE_JOB' });
    assert.deepEqual(
      done.map(({ payload }) => payload),
      [2],
    );
  },

  async 'a reserved job can be released, failed and completed'({ open }) {
    const queue = open();
    assert.equal(await queue.reserve(), null);
    const id = await queue.addJob('job', { payload: 1, backoff: AT_ONCE });
    const attempts: unknown[] = [];
    for (const end of ['release', 'fail', 'complete'] as const) {
      const job = await queue.reserve({ wait: '20s' });
      assert.ok(job?.id === id);
      attempts.push(job.attempt);
      await (end === 'fail' ? job.fail(new Error('no')) : job[end]());
      await assert.rejects(job.complete(), { code: 'LEASE_LOST' });
    }
    assert.deepEqual(attempts, [1, 1, 2]);
    assert.equal(await queue.reserve({ wait: '10ms' }), null);
  },
};
