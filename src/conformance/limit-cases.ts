import assert from 'node:assert/strict';
import { gateKind } from '../limits/gate.js';
import { noteKind } from '../store/notes.js';
import { deferred, sleep } from '../values/timers.js';
import { aborted, assertHas, type Cases, range, until } from './harness.js';
import type { QueueScene } from './working-cases.js';

const jobsOf = (
  count: number,
  group?: string,
): { name: 'job'; payload: number; group: string | undefined }[] =>
  range(count).map((payload) => ({ name: 'job', payload, group }));

/** Counts the handlers that run at once under each key, and keeps the most. */
class Gauge {
  readonly peaks = new Map<unknown, number>();
  readonly #running = new Map<unknown, number>();

  async during(key: unknown, work: () => Promise<unknown>): Promise<void> {
    const running = (this.#running.get(key) ?? 0) + 1;
    this.#running.set(key, running);
    this.peaks.set(key, Math.max(running, this.peaks.get(key) ?? 0));
    await work().finally(() => this.#running.set(key, (this.#running.get(key) as number) - 1));
  }
}

function assertRate(starts: readonly number[], max: number, perMs: number): void {
  for (const [index, at] of starts.slice(max).entries()) {
    assert.ok(
      at - (starts[index] as number) >= perMs,
      `${max + 1} starts within ${at - (starts[index] as number)} ms`,
    );
  }
}

export const limitCases: Cases<QueueScene> = {
  async 'limits are stored, listed and removed'({ open }) {
    const { limits } = open();
    await limits.set({ concurrency: 3 });
    await limits.set({ eachGroup: true, rate: { max: 5, per: '1s' } });
    await limits.set({ group: 'a', weight: 2 });
    assert.deepEqual(await open().limits.list(), [
      { concurrency: 3 },
      { eachGroup: true, rate: { max: 5, per: { ms: 1000 } } },
      { group: 'a', weight: 2 },
    ]);
    const scopes = [{}, { eachGroup: true }, { group: 'a' }, { group: 'a' }];
    for (const [index, scope] of scopes.entries()) assert.equal(await limits.remove(scope), index < 3);
    assert.deepEqual(await limits.list(), []);
  },

  async 'the concurrency of a queue and of each group holds over all workers, and is reached'({
    open,
    openStore,
  }) {
    const queue = open();
    await queue.limits.set({ concurrency: 5 });
    await queue.limits.set({ eachGroup: true, concurrency: 2 });
    await queue.limits.set({ group: 'c', concurrency: 1 });
    await queue.addJobs([...jobsOf(20, 'a'), ...jobsOf(20, 'b'), ...jobsOf(10, 'c')]);
    const gauge = new Gauge();
    // The first jobs wait until each limit has been reached.
    const isFull = (): boolean => ['a', 'b', 'c'].map((key) => gauge.peaks.get(key)).join() === '2,2,1';
    for (const _ of range(3)) {
      const work = (): Promise<void> => until(isFull).then(() => sleep(2));
      void open()
        .setHandler('job', ({ group }) => gauge.during('all', () => gauge.during(group, work)))
        .run({ concurrency: 4 });
    }
    await until(isFull);
    await queue.addJobs(jobsOf(10));
    await until(async () => (await queue.stats()).done === 60);
    assert.deepEqual(
      ['all', 'a', 'b', 'c'].map((key) => gauge.peaks.get(key)),
      [5, 2, 2, 1],
    );
    const store = await openStore();
    const count = async (kind: string): Promise<number> =>
      (await store.scanRecords({ kind, limit: 10 })).length;
    await until(
      async () => (await count(gateKind('default'))) === 1 && (await count(noteKind('default'))) === 0,
    );
  },

  async 'a group with concurrency 1 runs in order through retries and snoozes, and holds up no other'({
    open,
  }) {
    const queue = open({ defaults: { backoff: { type: 'fixed', delay: '10ms' } } });
    await queue.limits.set({ eachGroup: true, concurrency: 1 });
    await queue.addJobs([...jobsOf(6, 'a'), ...jobsOf(6, 'b')]);
    const runs: Record<string, unknown[]> = { a: [], b: [] };
    for (const _ of range(2)) {
      const worker = open().setHandler('job', async ({ group, payload, attempt, snooze }) => {
        const seen = runs[group as string] as unknown[];
        if (group === 'a') await until(() => runs.b?.at(-1) === 5);
        if (seen.push(payload) === 1) throw snooze('5ms');
        if (payload === 2 && attempt < 3) throw new Error('again');
      });
      void worker.run({ concurrency: 4 });
    }
    await until(async () => (await queue.stats()).done === 12);
    assert.deepEqual(runs, { a: [0, 0, 1, 2, 2, 2, 3, 4, 5], b: [0, 0, 1, 2, 2, 2, 3, 4, 5] });
  },

  async 'the rate of a queue and of a group counts starts over all workers'({ open }) {
    const starts: Record<string, number[]> = { default: [], grouped: [] };
    await open().limits.set({ rate: { max: 4, per: '150ms' } });
    await open({ name: 'grouped' }).limits.set({ group: 'a', rate: { max: 4, per: '150ms' } });
    await open().addJobs([...jobsOf(14), ...jobsOf(14, 'a').map((job) => ({ ...job, queue: 'grouped' }))]);
    for (const _ of range(3)) {
      void open()
        .setHandler('job', ({ queue }) => void starts[queue]?.push(Date.now()))
        .run({ concurrency: 5, queues: ['default', 'grouped'] });
    }
    await until(() => Object.values(starts).flat().length === 28);
    for (const times of Object.values(starts)) assertRate(times, 4, 150);
  },

  async 'a new limit covers jobs that were already let in, and lifting it frees the backlog'({ open }) {
    const queue = open().setHandler('job', () => {});
    await queue.limits.set({ group: 'a', weight: 20 });
    await queue.addJobs(jobsOf(30, 'a'));
    await queue.processNext();
    await queue.limits.set({ eachGroup: true, concurrency: 1 });
    const order: unknown[] = [];
    const [gauge, gate] = [new Gauge(), deferred()];
    const work = (payload: unknown): Promise<void> => (order.push(payload) < 5 ? sleep(2) : gate.promise);
    void open()
      .setHandler('job', ({ payload }) => gauge.during('a', () => work(payload)))
      .run({ concurrency: 50 });
    await until(() => order.length === 5);
    assert.deepEqual([order, gauge.peaks.get('a')], [[1, 2, 3, 4, 5], 1]);
    await queue.limits.remove({ eachGroup: true });
    await until(() => gauge.peaks.get('a') === 25);
    gate.resolve();
  },

  async 'a handler that outlasts its ttr or a cancel keeps its slot until it returns'({ open }) {
    for (const [name, scope] of [
      ['whole', {}],
      ['grouped', { group: 'a' }],
    ] as const) {
      const queue = open({ name, defaults: { group: 'a', attempts: 1 } });
      queue.on('afterFail', () => {});
      await queue.limits.set({ ...scope, concurrency: 1 });
      const ids = await queue.addJobs(
        jobsOf(3, 'a').map((job) => ({ ...job, ttr: job.payload === 0 ? '20ms' : '1m' })),
      );
      const gauge = new Gauge();
      const work = async (payload: unknown, signal: AbortSignal): Promise<void> => {
        if (payload === 1) await queue.cancel(ids[1] as string);
        if (payload !== 2) await aborted(signal).then(() => sleep(120));
      };
      queue.setHandler('job', ({ payload, signal }) => gauge.during('all', () => work(payload, signal)));
      void queue.run({ concurrency: 3, poll: { max: '10ms' } });
      await queue.waitFor(ids[2] as string);
      assert.equal(gauge.peaks.get('all'), 1);
    }
  },

  async 'groups take turns by weight, and one job does not wait behind a backlog'({ open }) {
    const queue = open();
    await queue.limits.set({ group: 'heavy', weight: 3 });
    await queue.addJobs([...jobsOf(2000, 'plain'), ...jobsOf(2000, 'heavy'), ...jobsOf(1, 'small')]);
    assertHas(await queue.stats(), { waiting: 4001, blocked: 0 });
    const order: unknown[] = [];
    const enough = new AbortController();
    queue.setHandler('job', ({ group }) => order.push(group) === 1200 && enough.abort());
    await queue.run({ signal: enough.signal });
    assert.ok(order.slice(0, 5).includes('small'));
    const share = order.filter((group) => group === 'heavy').length / order.length;
    assert.ok(share > 0.68 && share < 0.82, `The group of weight 3 got ${share} of the turns.`);
  },

  async 'a group is paused and counted by itself, and a pause for a time ends by itself'({ open }) {
    const ran: unknown[] = [];
    const queue = open().setHandler('job', ({ group }) => void ran.push(group));
    await queue.addJobs([
      ...jobsOf(5, 'a'),
      ...jobsOf(2, 'b'),
      { name: 'job', payload: 0, group: 'a', delay: '1h' },
    ]);
    await queue.processNext();
    await open().pause({ group: 'a' });
    await queue.drain();
    assert.deepEqual(
      [ran, await queue.isPaused({ group: 'a' }), await queue.isPaused()],
      [['a', 'b', 'b'], true, false],
    );
    assertHas(await queue.stats({ group: 'a' }), { waiting: 4, delayed: 1, done: 1, blocked: 0 });
    assert.equal((await queue.listJobs({ status: 'waiting', group: 'a' })).jobs.length, 4);

    await queue.resume({ group: 'a' });
    const pausedAt = Date.now();
    await queue.pause({ for: '60ms' });
    await queue.pause({ group: 'a', for: '120ms' });
    void queue.run();
    await until(() => ran.length > 3);
    assert.ok(Date.now() - pausedAt >= 120);
    await until(() => ran.length === 7);
  },

  async 'purging, cancelling and removing the jobs of a group leave it working'({ open }) {
    const queue = open().setHandler('job', () => {});
    await queue.limits.set({ eachGroup: true, concurrency: 1 });
    const ids = await queue.addJobs(jobsOf(20, 'a'));
    await queue.processNext();
    await queue.cancel(ids[1] as string);
    await queue.remove(ids[2] as string);
    await queue.processNext();
    assert.equal(await queue.status(ids[3] as string), 'done');
    assert.equal(await queue.purge({ status: 'waiting' }), 16);
    await queue.addJobs(jobsOf(3, 'a'));
    await queue.drain();
    assertHas(await queue.stats(), { done: 5, waiting: 0 });
  },
};
