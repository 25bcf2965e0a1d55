import { describe, expect, test, vi } from 'vitest';
import { StoreError } from '../../src/index.js';
import { deferred, heard, nextTurn, range, refusal, sharedQueues, until } from './queues.js';

const inserts = (commit) => commit.writes.filter(({ op }) => op === 'insert');
const finishes = (commit) => commit.writes.filter(({ status }) => status === 'done');
const add = (queue, names) => Promise.allSettled(names.map((name) => queue.addJob(name)));
const storedNames = async (queue) => (await queue.listJobs()).jobs.map(({ name }) => name);
const unavailable = () => new StoreError('STORE_UNAVAILABLE', 'The connection broke.');

/** Queues on a store as if over a network. `carry(commit, deliver)` decides what becomes of each commit. */
function queuesOver(carry, deadlineMs = 2000) {
  const sequences = new Map();
  return sharedQueues((store) => ({
    traits: { ...store.traits, deadlineMs },
    commit: async (commit) =>
      carry(commit, async () => {
        const { caller, sequence, writes } = commit;
        if (writes.length > 0 && sequence <= sequences.get(caller)) return { kind: 'repeated' };
        const reply = await store.commit(commit);
        if (reply.kind === 'committed' && writes.length > 0) sequences.set(caller, sequence);
        return reply;
      }),
  }));
}

/** Delivers the first commit that matches, and loses its answer. */
function loseAnswer(matches, meanwhile = () => {}) {
  const carry = async (commit, deliver) => {
    const reply = await deliver();
    if (carry.hasLost || !matches(commit, reply)) return reply;
    carry.hasLost = true;
    await meanwhile();
    throw unavailable();
  };
  return carry;
}

describe('coalescing', () => {
  const names = range(64).map(String);

  test('concurrent adds share one commit, in their order', async () => {
    const carry = vi.fn((_, deliver) => deliver());
    const queue = queuesOver(carry)();
    await add(queue, names);
    expect(carry).toHaveBeenCalledOnce();
    expect(await storedNames(queue)).toEqual(names);
  });

  test.for([
    ['refuses', () => Promise.reject(new StoreError('STORE_REFUSED', 'Not this one.'))],
    ['finds in conflict', () => ({ kind: 'conflict' })],
  ])('one job that the store %s fails alone, at the cost of a bisection', async ([, answer]) => {
    const carry = vi.fn((commit, deliver) =>
      inserts(commit).some(({ name }) => name === '41') ? answer() : deliver(),
    );
    const queue = queuesOver(carry)();
    const outcomes = await add(queue, names);
    expect(names.filter((_, index) => outcomes[index].status === 'rejected')).toEqual(['41']);
    expect(await storedNames(queue)).toEqual(names.toSpliced(41, 1));
    expect(carry).toHaveBeenCalledTimes(1 + 2 * Math.log2(names.length));
  });

  test('one addJobs is never parted', async () => {
    const queue = queuesOver((commit, deliver) =>
      inserts(commit).some(({ name }) => name === 'bad') ? { kind: 'conflict' } : deliver(),
    )();
    await Promise.allSettled([
      queue.addJob('a'),
      queue.addJobs([{ name: 'b' }, { name: 'bad' }]),
      queue.addJob('c'),
    ]);
    expect(await storedNames(queue)).toEqual(['a', 'c']);
  });

  test('one outcome that the store refuses holds back no other', async () => {
    let isRefusing = true;
    const queue = queuesOver((commit, deliver) => {
      if (finishes(commit).some(({ job }) => job.name === '2') && isRefusing)
        throw new StoreError('STORE_REFUSED', 'Not this one.');
      return deliver();
    })();
    const [done, errors] = [heard(queue, 'afterExec'), heard(queue, 'error')];
    queue.on('error', () => {
      isRefusing = false;
    });
    const few = names.slice(0, 5);
    await add(queue, few);
    await queue
      .setHandlers(Object.fromEntries(few.map((name) => [name, () => {}])))
      .drain({ concurrency: 5 });
    expect(done.map(({ name }) => name)).toEqual(['0', '1', '3', '4', '2']);
    expect(errors[0].code).toBe('STORE_REFUSED');
  });
});

describe('a lost answer', () => {
  test('to an add does not bring back a job that has since run and been removed', async () => {
    const handler = vi.fn();
    const runElsewhere = () =>
      open({ retention: { done: false } })
        .setHandlers({ job: handler })
        .drain();
    const open = queuesOver(loseAnswer((commit) => inserts(commit).length > 0, runElsewhere));
    const queue = open();
    expect(await queue.status(await queue.addJob('job'))).toBeNull();
    expect(handler).toHaveBeenCalledOnce();
  });

  test.for([
    ['a claim strands no job', (_, reply) => reply.claimed?.jobs.length > 0],
    ['an outcome completes its job once', (commit) => finishes(commit).length > 0],
  ])('to %s', async ([, matches]) => {
    const carry = loseAnswer(matches);
    const handler = vi.fn();
    const queue = queuesOver(carry)().setHandlers({ job: handler });
    const [done, errors] = [heard(queue, 'afterExec'), heard(queue, 'error')];
    const ids = await queue.addJobs(range(5).map(() => ({ name: 'job' })));
    await queue.drain({ concurrency: 2 });
    expect(carry.hasLost).toBe(true);
    expect(done.map(({ id }) => id).sort()).toEqual(ids);
    expect(handler).toHaveBeenCalledTimes(5);
    expect(errors).toEqual([]);
    for (const id of ids) expect(await queue.getJob(id)).toMatchObject({ attempt: 1, crashes: 0 });
  });
});

test('a drain whose claims are refused ends with that error, once its running job is stored', async () => {
  let isRefusing = false;
  const gate = deferred();
  const queue = queuesOver((commit, deliver) => {
    if (!commit.claim || !isRefusing) return deliver();
    void nextTurn().then(gate.resolve);
    throw new StoreError('STORE_REFUSED', 'No claims.');
  })();
  queue.setHandlers({
    slow: () => gate.promise,
    quick() {
      isRefusing = true;
    },
  });
  await add(queue, ['slow', 'quick']);
  await refusal(() => queue.drain({ concurrency: 2 }), 'STORE_REFUSED', /No claims/);
  expect(await queue.stats()).toMatchObject({ done: 2 });
});

describe('an outage', () => {
  test.for([
    ['fails every call', () => Promise.reject(unavailable())],
    ['answers no call', () => new Promise(() => {})],
  ])('that %s gives producers a retryable error, and the worker keeps its outcome', async ([, down]) => {
    let isDown = false;
    const queue = queuesOver((_, deliver) => (isDown ? down() : deliver()), 60)();
    const [done, errors] = [heard(queue, 'afterExec'), heard(queue, 'error')];
    const handler = vi.fn(() => {
      isDown = true;
    });
    await queue.addJob('job');
    void queue.setHandlers({ job: handler }).run();
    await until(() => errors.length > 0);
    const reason = { code: 'STORE_UNAVAILABLE', retryable: true };
    expect(await add(queue, ['a', 'b'])).toMatchObject([{ reason }, { reason }]);
    isDown = false;
    await until(() => done.length === 1);
    expect(handler).toHaveBeenCalledOnce();
    expect(await storedNames(queue)).toEqual(['job']);
  });
});
