import { expect, test } from 'vitest';
import { chain } from '../../src/index.js';
import { firstVersion, versions } from '../../src/plugins/versions/index.js';
import { createTestQueue } from '../../src/testing/index.js';
import { heard, range, refusal } from '../core/queues.js';

test('fake mode records jobs, and drain runs them in every queue', async () => {
  const queue = createTestQueue().setHandlers({
    order: (_, own) => own.addJob('mail', { queue: 'mail' }).then(() => 'placed'),
    mail: () => Promise.reject(new RangeError('The box is full.')),
  });
  queue.refuteEnqueued();
  const id = await queue.addJob('order', {
    payload: { lines: [{ item: 'tea', cents: 1n }], at: new Date(5) },
  });
  expect(
    queue.assertEnqueued('order', { payload: { lines: [{ item: /^t/ }], at: new Date(5) }, count: 1 }).id,
  ).toBe(id);
  queue.refuteEnqueued('order', { payload: { lines: [] } });
  expect(() => queue.assertPerformed('order')).toThrow(/found none.*\n {2}order \(waiting\).*tea/);
  await queue.drain();
  queue.assertCompleted('order', { result: 'placed' });
  queue.assertPerformed('mail', { error: 'is full' });
  expect(() => queue.assertFailed('mail')).toThrow(/mail \(delayed\).*attempt 1 threw RangeError/);
  expect(() => queue.assertEnqueued('mail', { count: 2 })).toThrow(/Expected 2 "mail" jobs.*found 1/);
  expect(() => queue.refuteEnqueued('order')).toThrow(/but found:\n {2}order \(done\)/);
  await refusal(() => queue.refuteEnqueued('order', { item: 'tea' }), 'INVALID_OPTION', /no option "item"/);
  heard(queue, 'afterFail');
  await queue.drainFor('1h');
  queue.assertFailed('mail', { attempt: 5, error: 'RangeError' });
});

test('inline mode runs jobs, and what they add, before the add resolves', async () => {
  const queue = createTestQueue({ mode: ' Inline' }).setHandlers({
    parent: (_, own) => own.addJob('child'),
    child() {},
  });
  await Promise.all(
    range(3).map(async () => queue.assertCompleted('parent', { id: await queue.addJob('parent') })),
  );
  await queue.workflows.start(chain([{ name: 'child' }, { name: 'child', delay: '1d' }]));
  queue.assertCompleted('child', { count: 4 });
  await queue.clock.advance('1d');
  queue.assertCompleted('child', { count: 5 });
});

test('the clock stands still, and is exact', async () => {
  const queue = createTestQueue().setHandler('job', () => {});
  await queue.ready();
  await queue.addJob('job', { runAt: Date.now() + 1000 });
  await queue.addJob('job', { delay: '1s' });
  await queue.drainFor('999ms');
  expect(queue.allEnqueued('job', { status: 'done' })).toEqual([]);
  await queue.drainFor('1ms');
  queue.assertCompleted('job', { count: 2 });
});

test('every tick, sleep, timeout and rate is met at its time', async () => {
  const queue = createTestQueue({ now: '2030-01-01T00:00Z' });
  const times = [];
  const note = () => times.push(queue.clock.now().toISOString().slice(8, 16));
  queue.setHandlers({
    tick: note,
    async sleeper({ sleep, waitForSignal }) {
      await sleep('nap', '2h');
      await waitForSignal('go', { timeout: '1h' }).catch(({ code }) => code === 'SIGNAL_TIMEOUT' && note());
    },
  });
  await queue.schedules.set('daily', { cron: '0 6 * * *', name: 'tick' });
  await queue.addJob('sleeper');
  await queue.drainFor('2d');
  expect(times.splice(0)).toEqual(['01T03:00', '01T06:00', '02T06:00']);
  await queue.clock.advance('3d');
  queue.assertEnqueued('tick', { status: 'waiting', count: 3 });
  await queue.limits.set({ rate: { max: 1, per: '1h' } });
  await queue.drainFor('3h');
  expect(times).toEqual(['06T00:00', '06T01:00', '06T02:00']);
});

test('clear leaves no job, key, schedule or pause', async () => {
  const queue = createTestQueue().setHandler('job', () => {});
  await queue.schedules.set('s', { every: '1m', name: 'job' });
  await queue.pause();
  await queue.addJob('job', { unique: 'key' }).then(() => queue.drain());
  queue.clear();
  await queue.addJob('job', { unique: 'key' });
  await queue.drainFor('1h');
  expect(queue.allEnqueued()).toMatchObject([{ status: 'done' }]);
});

test('perform calls one handler with a made-up job', async () => {
  const queue = createTestQueue().setHandlers({
    async echo({ payload, attempt, meta, parentResults, progress, step }) {
      await progress(1);
      return [payload, attempt, meta, parentResults, await step('s', () => 2)];
    },
    early: ({ complete }) => complete('early'),
    stopped: ({ signal }) => signal.throwIfAborted(),
  });
  const job = { payload: 1n, attempt: 3, meta: { a: 1 }, parentResults: ['x'] };
  expect(await queue.perform('echo', job)).toEqual([1n, 3, { a: 1 }, ['x'], 2]);
  expect(await queue.perform('early')).toBe('early');
  await refusal(
    () => queue.perform('stopped', { signal: AbortSignal.abort() }),
    'JOB_CANCELLED',
    /cancelled/,
  );
  await refusal(() => queue.perform('absent'), 'MISSING_HANDLER', /absent/);
  queue.refuteEnqueued();
});

test('an assertion with no proper name is refused, and does not pass', async () => {
  const queue = createTestQueue();
  await queue.addJob('mail', { payload: 1 });
  await refusal(() => queue.refuteEnqueued({ payload: 1 }), 'INVALID_OPTION', /"name"/);
  await refusal(() => queue.assertEnqueued(undefined), 'INVALID_OPTION', /"name"/);
});

test('perform takes a payload to be of the latest version, unless its meta says otherwise', async () => {
  const plugins = [versions({ mail: firstVersion().next((to) => [to]) })];
  const queue = createTestQueue({ plugins }).setHandlers({ mail: ({ payload }) => payload });
  expect(await queue.perform('mail', { payload: ['a'] })).toEqual(['a']);
  expect(await queue.perform('mail', { payload: 'a', meta: { payloadVersion: 1 } })).toEqual(['a']);
});
