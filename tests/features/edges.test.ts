import { expect, test } from 'vitest';
import { batch, chain, defineWorkflow, group } from '../../src/index.js';
import { heard, jobCount, openQueue, range, refusal, sharedQueues, until } from '../core/queues.js';

const job = { name: 'job' };
const graph = defineWorkflow('g').step('a', () => {});
const looped = chain(job);
looped.parts.push(group(looped));

// biome-ignore format: a row for each case
test.each([
  ['a limit with no value', (queue) => queue.limits.set({ group: 'a' }), /needs "concurrency"/],
  ['a limit of zero', (queue) => queue.limits.set({ concurrency: 0 }), /1 or more/],
  ['a weight with no group', (queue) => queue.limits.set({ weight: 2 }), /"group" or "eachGroup"/],
  ['a group that is undefined', (queue) => queue.limits.set({ group: undefined, concurrency: 1 }), /"group" must be/],
  ['a rate with no unit', (queue) => queue.limits.set({ rate: { max: 1, per: 1000 } }), /needs a unit/],
  ['an unknown conflict policy', (queue) => queue.addJob('job', { unique: { key: 'k', onConflict: 'x' } }), /onConflict/],
  ['an empty key', (queue) => queue.addJob('job', { unique: '' }), /"unique" must be/],
  ['an invalid expiry', (queue) => queue.addJob('job', { expiresAt: new Date(Number.NaN) }), /"expiresAt" must be/],
  ['a workflow that contains itself', (queue) => queue.workflows.start(looped), /cycle/],
  ['a step that comes after itself', () => graph.step('b', () => {}, { after: ['b'] }), /cycle/],
  ['a repeated step name', () => graph.step('a', () => {}), /already has a step named "a"/],
  ['too many steps', (queue) => queue.workflows.start(group(range(100_001).map(() => job))), /at most 100000 jobs/],
  ['steps that multiply', (queue) => queue.workflows.start(range(60).reduce((part) => chain(part, part), chain())), /at most/],
  ['too deep a workflow', (queue) => queue.workflows.start(range(101).reduce((part) => group(part), job)), /100 deep/],
  ['a bad option in a step', (queue) => queue.workflows.start(chain(job, { ...job, attempts: 0 })), /jobs\[1\]: "attempts"/],
  ['a unique step', (queue) => queue.workflows.start(chain({ ...job, unique: 'k' })), /cannot be "unique"/],
  ['an unknown callback', (queue) => queue.workflows.start(batch([job], { onDone: job })), /no option "onDone"/],
  ['a job in place of a workflow', (queue) => queue.workflows.start(job), /made by chain/],
])('%s is refused, and nothing is stored', async (_, call, message) => {
  const queue = openQueue();
  await refusal(() => call(queue), 'INVALID_OPTION', message);
  expect([await jobCount(queue), await queue.limits.list(), (await queue.workflows.list()).runs]).toEqual([0, [], []]);
});

test('finished runs leave under retention, with their parts, and running ones stay', async () => {
  let store = null;
  const queue = sharedQueues((shared) => {
    store = shared;
    return {};
  })({ heartbeat: '20ms', retention: { done: { count: 2 }, cancelled: { age: '1ms' } } });
  void queue.setHandler('job', () => 'result').run();
  const ids = [];
  for (const _ of range(5)) {
    ids.push(await queue.workflows.start(chain(job, job)));
    await queue.workflows.waitFor(ids.at(-1));
  }
  const running = await queue.workflows.start(chain({ ...job, delay: '1h' }));
  await queue.workflows.cancel(await queue.workflows.start(chain({ ...job, delay: '1h' })));
  await until(async () => (await queue.workflows.list()).runs.length === 3);
  expect((await queue.workflows.list()).runs.map(({ id }) => id)).toEqual([running, ...ids.slice(3)]);
  const parts = await store.scanRecords({ kind: 'run-part', limit: 100 });
  expect(new Set(parts.map(({ key }) => key.slice(0, 36)))).toEqual(new Set([running, ...ids.slice(3)]));
});

test('a damaged note is reported and put off, and holds up no other', async () => {
  let store = null;
  const queue = sharedQueues((shared) => {
    store = shared;
    return {};
  })();
  const errors = heard(queue, 'error');
  await queue.addJob('job', { group: 'a' });
  const writes = ['turns\n[oops', 'future\n1'].map((value, key) => ({
    op: 'put',
    kind: 'note:default',
    key: `${key}`,
    at: 0,
    value,
    version: 0,
  }));
  await store.commit({ stamp: 1, writes, notify: [] });
  await queue.setHandler('job', () => {}).drain();
  expect((await queue.stats()).done).toBe(1);
  expect(errors.map(({ message }) => message)).toEqual(
    range(2).map(() => expect.stringMatching(/put off for a minute/)),
  );
});

test('a handler that meets an outside limit pauses its group, and others go on', async () => {
  const queue = openQueue();
  const ran = [];
  queue.setHandler('job', async ({ group, snooze }) => {
    if (ran.push(group) > 1) return;
    await queue.pause({ group, for: '1h' });
    throw snooze('0s');
  });
  await queue.addJobs(['a', 'a', 'a', 'b', 'b'].map((name) => ({ ...job, group: name })));
  await queue.drain();
  expect(ran).toEqual(['a', 'b', 'b']);
  expect(await queue.stats({ group: 'a' })).toMatchObject({ waiting: 3 });
});

test('a steady stream of grouped jobs does not starve one without a group', async () => {
  const queue = openQueue();
  await queue.addJobs(range(5000).map((index) => ({ ...job, group: `g${index % 5}` })));
  const order = [];
  queue.setHandler('job', async ({ group }) => order.push(group) === 10 && queue.addJob('job'));
  await queue.drain();
  expect(order.indexOf(undefined)).toBeLessThan(500);
});

test('a step name that is used twice in one job fails it with the cause', async () => {
  const queue = openQueue();
  const failures = heard(queue, 'afterFail');
  queue.setHandler('job', async ({ step }) => [
    await step('constructor', () => 1),
    await step('constructor', () => 2),
  ]);
  await queue.addJob('job');
  await queue.drain();
  expect(failures[0].error.message).toMatch(/called twice with the name "constructor"/);
});

test("a job's error history shows the cause of an error", async () => {
  const queue = openQueue();
  queue.setHandler('job', () => Promise.reject(new Error('fetch failed', { cause: new Error('no route') })));
  const id = await queue.addJob('job');
  await queue.processNext();
  expect((await queue.getJob(id)).errors[0].stack).toMatch(
    /^Error: fetch failed.*Caused by: Error: no route/s,
  );
});

test('a job whose outcome a failover has lost runs again without waiting out its lease', async () => {
  let witness = 'first';
  const queue = sharedQueues((store) => ({
    presence: { ...store.presence, hold: async () => witness },
    commit(commit) {
      const writes =
        witness === 'first' ? commit.writes.filter(({ status }) => status !== 'done') : commit.writes;
      if (writes.length < commit.writes.length) witness = 'second';
      return store.commit({ ...commit, writes });
    },
  }))({ heartbeat: '20ms' });
  const id = await queue.addJob('job');
  void queue.setHandler('job', () => {}).run();
  await until(async () => (await queue.status(id)) === 'done');
  expect(witness).toBe('second');
});

test.each([
  ['before', 1],
  ['after', -1],
])('a saga is undone though a step began to wait for a signal %s the failure', async (_, priority) => {
  const queue = openQueue();
  heard(queue, 'afterFail');
  const saga = defineWorkflow('saga')
    .step('first', () => {}, { compensate: () => {} })
    .step('approve', (step) => step.waitForSignal('yes'), { after: ['first'], priority })
    .step('fail', () => Promise.reject(new Error('no')), { after: ['first'], attempts: 1 });
  const id = await queue.workflows.start(saga);
  while (await queue.processNext());
  const { status, steps } = await queue.workflows.get(id);
  expect([status, ...steps.map((step) => step.status)]).toEqual([
    'failed',
    'compensated',
    'cancelled',
    'failed',
  ]);
});
