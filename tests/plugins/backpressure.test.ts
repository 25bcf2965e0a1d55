import { setTimeout as sleep } from 'node:timers/promises';
import Database from 'better-sqlite3';
import { expect, test } from 'vitest';
import { SqliteQueue } from '../../drivers/sqlite/index.js';
import { backpressure } from '../../src/plugins/backpressure/index.js';
import { tempPaths } from '../support/temp.js';
import { inChild, jobs, openQueue, owned, plainQueue, range, refusal, until } from './support.js';

const newPath = tempPaths();

test("adds stop at the depth, which counts another process's jobs, and pass once there is room", async () => {
  const options = { url: `sqlite:${newPath()}` };
  await inChild({ options, role: 'fill', count: 4 });
  const defaults = { byName: { mail: { queue: 'mail' } } };
  const queue = openQueue({ ...options, defaults, plugins: [backpressure({ maxDepth: 10 })] });
  await refusal(() => queue.addJobs(jobs(7)), 'RATE_LIMITED', /4 jobs wait/);
  await refusal(() => queue.addJobs(jobs(11)), 'INVALID_OPTION', /never fit/);
  const adds = await Promise.allSettled(range(20).map(() => queue.addJob('job')));
  expect(adds.map(({ reason }) => reason?.retryable)).toEqual(
    range(20).map((index) => index >= 6 || undefined),
  );
  await queue.addJobs(jobs(10, 'mail'));
  await queue.setHandler('job', () => {}).processNext();
  await queue.addJob('job');
  expect(await queue.stats()).toMatchObject({ waiting: 10 });
});

test('adds that wait are let in as a worker makes room, and give up in time', async () => {
  const queue = openQueue({ plugins: [backpressure({ maxDepth: 4, wait: '30s' })] });
  const depths = [];
  void queue.setHandler('job', async () => depths.push((await queue.stats()).waiting)).run();
  await Promise.all(range(5).map(() => queue.addJobs(jobs(3))));
  await until(() => depths.length === 15);
  expect(Math.max(...depths)).toBeLessThanOrEqual(4);
  const idle = openQueue({ plugins: [backpressure({ maxDepth: 1, wait: '20ms' })] });
  await idle.addJob('job');
  await refusal(() => idle.addJob('job'), 'RATE_LIMITED', /full/);
});

test("an add in the user's SQLite transaction waits neither for a count nor for room", async () => {
  const database = new Database(newPath());
  const queue = owned(new SqliteQueue({ database, plugins: [backpressure({ maxDepth: 2, wait: '1h' })] }));
  await queue.addJob('job');
  database.exec('BEGIN IMMEDIATE');
  await queue.addJob('job', { tx: database });
  await refusal(() => queue.addJob('job', { tx: database }), 'RATE_LIMITED', /full/);
  database.exec('COMMIT');
});

const OFF = { eventLoopDelay: false, memory: false, errorRate: false, checkEvery: '40ms' };
const block = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 150);

test.for([
  ['errors', { errorRate: 0.5 }, () => Promise.reject(new Error('down'))],
  ['event-loop', { eventLoopDelay: '60ms' }, block],
])('a worker slows down under %s, and recovers', async ([pressure, limit, trouble]) => {
  const [queue, changes] = [openQueue({ defaults: { backoff: { delay: '1h' } } }), []];
  const { load } = queue.use(backpressure({ ...OFF, ...limit, onChange: (change) => changes.push(change) }));
  let isTroubled = true;
  await queue.addJobs(jobs(5000));
  void queue.setHandler('job', () => sleep(3).then(() => isTroubled && trouble())).run({ concurrency: 4 });
  await until(() => load()?.concurrency === 1 && queue.activeJobCount <= 1);
  expect(changes[0]).toEqual({ concurrency: 2, pressure });
  isTroubled = false;
  await until(() => queue.activeJobCount === 4);
  await queue.stop();
  expect(load()).toBeNull();
});

test('short of memory, a worker runs one job at a time', async () => {
  const queue = openQueue();
  const { load } = queue.use(backpressure({ ...OFF, memory: 1e-9 }));
  const running = [];
  void queue
    .setHandler('job', () => sleep(1).then(() => running.push(queue.activeJobCount)))
    .run({ concurrency: 8 });
  await until(() => load()?.concurrency === 1);
  await queue.addJobs(jobs(20));
  await until(() => running.length === 20);
  expect([Math.max(...running), load().pressure]).toEqual([1, 'memory']);
});

test('bad settings and a depth on other back ends are refused', async () => {
  await refusal(() => backpressure({ memory: 90 }), 'INVALID_OPTION', /between 0 and 1/);
  await refusal(() => backpressure({ wait: '1s' }), 'INVALID_OPTION', /maxDepth/);
  await refusal(() => plainQueue().use(backpressure({ maxDepth: 1 })), 'UNSUPPORTED', /needs a store/);
});
