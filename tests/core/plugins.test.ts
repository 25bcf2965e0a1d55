import { expect, test, vi } from 'vitest';
import {
  deferred,
  heard,
  jobCount,
  nextTurn,
  openQueue,
  range,
  refusal,
  sharedQueues,
  until,
} from './queues.js';

const plugin = (name, more = {}) => ({ name, setup() {}, ...more });

function recorder(steps) {
  return (name, ...dependsOn) => {
    const step = (hook) => () => void steps.push(`${hook} ${name}`);
    return { name, dependsOn, setup: step('setup'), start: step('start'), stop: step('stop') };
  };
}

test('plugins are set up at once, start on first use in dependency order, and stop in reverse on close', async () => {
  const steps = [];
  const make = recorder(steps);
  const queue = openQueue({ plugins: [make('c', 'b', 'a'), make('a'), make('b', 'a')] });
  await nextTurn();
  expect(steps.splice(0)).toEqual(['setup a', 'setup b', 'setup c']);
  await Promise.all([queue.addJob('job'), queue.stats(), queue.ready()]);
  await queue.stop();
  expect(steps.splice(0)).toEqual(['start a', 'start b', 'start c']);
  await Promise.all([queue.close(), queue.close()]);
  expect(steps).toEqual(['stop c', 'stop b', 'stop a']);
});

test('a plugin that never started is not stopped', async () => {
  const steps = [];
  await openQueue({ plugins: [recorder(steps)('a')] }).close();
  expect(steps).toEqual(['setup a']);
});

test.for([
  [[['a'], ['a']], 'PLUGIN_DUPLICATE', /"a" is given twice/],
  [[['ok'], ['a', 'b']], 'PLUGIN_MISSING', /"a" needs the plugin "b"/],
  [[['a', 'a']], 'PLUGIN_CYCLE', /a → a/],
  [[['ok'], ['a', 'b'], ['b', 'a']], 'PLUGIN_CYCLE', /a → b → a/],
])('%j is %s, and sets nothing up', async ([plugins, code, message]) => {
  const steps = [];
  await refusal(() => openQueue({ plugins: plugins.map((each) => recorder(steps)(...each)) }), code, message);
  expect(steps).toEqual([]);
});

test("use gives the plugin's API, and the plugin starts with the next call or under a running worker", async () => {
  const queue = openQueue({ plugins: [plugin('base')] }).setHandlers({ job() {} });
  await queue.ready();
  const [first, second] = [vi.fn(), vi.fn()];
  const api = queue.use(plugin('a', { dependsOn: ['base'], setup: (owner) => ({ owner }), start: first }));
  expect(api.owner).toBe(queue);
  await refusal(() => queue.use(plugin('a')), 'PLUGIN_DUPLICATE', /"a"/);
  await queue.addJob('job');
  expect(first).toHaveBeenCalledOnce();

  const starts = heard(queue, 'workerStart');
  void queue.run();
  await until(() => starts.length > 0);
  queue.use(plugin('b', { start: second }));
  await until(() => second.mock.calls.length === 1);
});

test('a start that fails fails the call, and the next call tries that plugin again', async () => {
  const earlier = vi.fn();
  const start = vi.fn().mockRejectedValueOnce(new Error('no licence'));
  const queue = openQueue({ plugins: [plugin('a', { start: earlier }), plugin('b', { start })] });
  await refusal(() => queue.addJob('job'), 'CALLBACK_FAILED', /"start" of plugin "b" threw: no licence/);
  expect(await jobCount(queue)).toBe(0);
  expect([earlier, start].map(({ mock }) => mock.calls.length)).toEqual([1, 2]);
});

test('a plugin can use its queue in every hook, and one failed stop does not skip the others', async () => {
  const open = sharedQueues();
  const user = {
    name: 'user',
    setup(queue) {
      this.queue = queue;
      void queue.addJob('setup');
    },
    start() {
      return this.queue.addJob('start');
    },
    stop() {
      return this.queue.addJob('stop');
    },
  };
  const queue = open({ plugins: [user, plugin('bad', { stop: () => Promise.reject(new Error('stuck')) })] });
  const errors = heard(queue, 'error');
  await queue.ready();
  await queue.close();
  expect((await open().listJobs()).jobs.map(({ name }) => name).sort()).toEqual(['setup', 'start', 'stop']);
  expect(errors).toMatchObject([{ message: 'The "stop" of plugin "bad" threw: stuck' }]);
});

test('beforeReserve can hold a worker back and lower its limit, and allows nothing when it throws', async () => {
  const beforeReserve = vi.fn(() => false);
  const asked = (times) => until(() => beforeReserve.mock.calls.length >= times);
  const queue = openQueue({ plugins: [plugin('gate', { beforeReserve })] });
  const errors = heard(queue, 'error');
  const gate = deferred();
  queue.setHandlers({ job: () => gate.promise });
  await queue.addJobs(range(5).map(() => ({ name: 'job' })));
  expect(await queue.processNext()).toBe(false);

  beforeReserve.mockRejectedValueOnce(new Error('oops'));
  void queue.run({ concurrency: 5, poll: { max: '2ms' } });
  await asked(4);
  expect(beforeReserve).toHaveBeenLastCalledWith({ limit: 5, running: 0, queues: ['default'] });
  expect(errors).toMatchObject([{ code: 'CALLBACK_FAILED' }]);
  expect(queue.activeJobCount).toBe(0);

  beforeReserve.mockClear().mockResolvedValueOnce(2);
  await asked(4);
  expect(await queue.stats()).toMatchObject({ reserved: 2, waiting: 3 });
  beforeReserve.mockReturnValue(undefined);
  gate.resolve();
  await until(async () => (await queue.stats()).done === 5);
});
