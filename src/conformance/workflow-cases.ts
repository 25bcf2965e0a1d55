import assert from 'node:assert/strict';
import type { StoreQueue } from '../queue/store-queue.js';
import { batch, chain, group } from '../workflows/composition.js';
import { PART_KIND } from '../workflows/run-records.js';
import { aborted, assertHas, type Cases, range, type SuiteJobs, until } from './harness.js';
import type { QueueScene } from './working-cases.js';

const job = (payload: unknown): { name: 'job'; payload: unknown; attempts: number } => ({
  name: 'job',
  payload,
  attempts: 1,
});

/** A handler that gives its payload, or throws if that is among the broken ones, and a record of what each got. */
function echo(
  queue: StoreQueue<SuiteJobs>,
  broken = new Set<unknown>(),
): [payload: unknown, parents: unknown][] {
  const seen: [unknown, unknown][] = [];
  queue.on('afterFail', () => {});
  queue.setHandler('job', ({ payload, parentResults }) => {
    seen.push([payload, parentResults]);
    return broken.has(payload) ? Promise.reject(new Error(`${payload} broke`)) : payload;
  });
  return seen;
}

async function statusesOf(queue: StoreQueue<SuiteJobs>, id: string): Promise<unknown[]> {
  const run = await queue.workflows.get(id);
  return [run?.status, run?.steps.map(({ status }) => status).join(' ')];
}

export const workflowCases: Cases<QueueScene> = {
  async 'nested chains and groups run in order across queues, and pass on results that retention has removed'({
    open,
  }) {
    const queue = open({ retention: { done: false } });
    const seen = echo(queue);
    const id = await open().workflows.start(
      chain(
        job(new Date(5)),
        group(chain(job('b'), { ...job('c'), queue: 'second' }), { ...job('d'), delay: '20ms' }),
        group(),
        job('e'),
      ),
    );
    assertHas(await queue.stats(), { waiting: 1, blocked: 3 });
    void queue.run({ concurrency: 3, queues: ['default', 'second'] });
    assert.deepEqual(await queue.workflows.waitFor(id), [new Date(5), 'b', 'c', 'd', 'e']);
    assert.deepEqual(Object.fromEntries(seen.slice(1)), {
      b: [new Date(5)],
      c: [new Date(5), 'b'],
      d: [new Date(5)],
      e: [new Date(5), 'b', 'c', 'd'],
    });
  },

  async 'a failed step ends the run with its reason and nothing blocked, and replaying it resumes the run'({
    open,
  }) {
    const queue = open({ retention: { cancelled: false } });
    const broken = new Set(['b']);
    const seen = echo(queue, broken);
    const id = await queue.workflows.start(chain(group(job('a'), job('b'), job('c')), job('d')));
    await queue.drain();
    assert.deepEqual(await statusesOf(queue, id), ['failed', 'done failed done cancelled']);
    await assert.rejects(queue.workflows.waitFor(id), { code: 'WORKFLOW_FAILED', message: /b broke/ });
    assertHas(await queue.stats(), { blocked: 0, failed: 1 });
    broken.clear();
    assert.equal(await queue.deadLetter.replayAll(), 1);
    await queue.drain();
    assert.deepEqual(await statusesOf(queue, id), ['done', 'done done done done']);
    assert.deepEqual(seen.slice(3), [
      ['b', []],
      ['d', ['a', 'b', 'c']],
    ]);
    assert.equal(await queue.workflows.retry(id), false);
  },

  async 'the callbacks of a batch each run once, also through a retry, and none if it never started'({
    open,
  }) {
    const queue = open();
    const broken = new Set(['b', 'gate']);
    const seen = echo(queue, broken);
    const callbacks = { onComplete: job('complete'), onSuccess: job('success'), onFailure: job('failure') };
    const id = await queue.workflows.start(batch([job('a'), chain(job('b'), job('c'))], callbacks));
    await queue.drain();
    assert.deepEqual(seen.splice(0).slice(2), [
      ['complete', ['a', undefined, undefined]],
      ['failure', ['a', undefined, undefined]],
    ]);
    broken.delete('b');
    await queue.workflows.retry(id);
    await queue.drain();
    assert.deepEqual(
      seen.splice(0).map(([payload]) => payload),
      ['b', 'c', 'success'],
    );

    const unreached = await queue.workflows.start(chain(job('gate'), batch([job('a')], callbacks)));
    const empty = await queue.workflows.start(batch([], callbacks));
    await queue.drain();
    assert.deepEqual(await statusesOf(queue, unreached), [
      'failed',
      'failed cancelled cancelled cancelled cancelled',
    ]);
    assert.deepEqual(await statusesOf(queue, empty), ['done', 'done done skipped']);
  },

  async 'a run settles when a step is cancelled, removed or expires, even with no worker'({ open }) {
    const queue = open();
    echo(queue);
    for (const end of [(id: string) => queue.cancel(id), (id: string) => queue.remove(id)]) {
      const id = await queue.workflows.start(chain(job(1), job(2)));
      await end((await queue.workflows.get(id))?.steps[0]?.jobId as string);
      assert.deepEqual(await statusesOf(queue, id), ['cancelled', 'cancelled cancelled']);
    }
    const id = await queue.workflows.start(chain(job(1), { ...job(2), expiresAt: new Date(1) }, job(3)));
    await queue.drain();
    assert.deepEqual(await statusesOf(queue, id), ['failed', 'done failed cancelled']);
    assertHas((await queue.workflows.get(id))?.error, { code: 'JOB_EXPIRED' });
  },

  async 'cancelling a run reaches its running step, and a retry goes on from there'({ open }) {
    const [queue, operator] = [open(), open()];
    const reasons: unknown[] = [];
    queue.setHandler(
      'job',
      async ({ payload, signal }) =>
        payload === 2 && reasons.length === 0 && reasons.push(await aborted(signal)),
    );
    void queue.run();
    const id = await operator.workflows.start(chain(job(1), job(2), job(3)));
    await until(
      async () =>
        (await statusesOf(operator, id))[1] === 'done reserved blocked' && queue.activeJobCount === 1,
    );
    assert.equal(await operator.workflows.cancel(id), true);
    assert.deepEqual(await statusesOf(operator, id), ['cancelled', 'done cancelled cancelled']);
    await until(() => reasons.length > 0);
    assertHas(reasons[0], { code: 'JOB_CANCELLED' });
    await operator.workflows.retry(id);
    assert.deepEqual(await operator.workflows.waitFor(id), [false, false, false]);
  },

  async 'a wide fan-in on several workers releases its last step once, with every result'({ open }) {
    const seen = range(3).map(() => {
      const queue = open();
      const own = echo(queue);
      void queue.run({ concurrency: 5 });
      return own;
    });
    const { workflows } = open();
    await workflows.waitFor(
      await workflows.start(chain(job('first'), group(range(1200).map(job)), job('last'))),
    );
    assert.equal(seen.flat().length, 1202);
    assert.deepEqual(
      seen.flat().filter(([payload]) => payload === 'last'),
      [['last', ['first', ...range(1200)]]],
    );
  },

  async 'runs are listed by status, and removed with all their parts'({ open, openStore }) {
    const queue = open();
    echo(queue, new Set(['bad']));
    const ids: string[] = [];
    for (const payload of ['a', 'bad', 'b'])
      ids.push(await queue.workflows.start(group(range(70).map(() => job(payload)))));
    await queue.drain();
    const running = await queue.workflows.start(chain(job(0)));
    const first = await queue.workflows.list({ limit: 2 });
    const second = await queue.workflows.list({ cursor: first.cursor });
    assert.deepEqual(
      [...first.runs, ...second.runs].map(({ status }) => status),
      ['running', 'done', 'done', 'failed'],
    );
    assertHas((await queue.workflows.list({ status: 'failed', name: 'group' })).runs[0], {
      id: ids[1],
      stepCount: 70,
    });
    assert.equal(await queue.workflows.remove(running), false);
    await queue.workflows.cancel(running);
    for (const id of [...ids, running]) assert.equal(await queue.workflows.remove(id), true);
    assert.deepEqual(await (await openStore()).scanRecords({ kind: PART_KIND, limit: 1 }), []);
    await assert.rejects(queue.workflows.waitFor(running), { code: 'WORKFLOW_NOT_FOUND' });
  },
};
