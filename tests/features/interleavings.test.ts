import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { range, until } from '../core/queues.js';
import { seeded } from '../support/graphs.js';
import { mortalWorld } from './mortal.js';

const SEEDS = range(Number(process.env.SEEDS ?? 6)).map((index) => index + 1);
const GROUPS = { one: 1, solo: 1, pair: 2, rated: Infinity, free: Infinity };
const QUEUE_LIMIT = 6;
const RATE = { max: 6, perMs: 40 };

test.each(SEEDS)('limits, order, keys and ticks hold through crashes, seed %i', async (seed) => {
  const below = seeded(seed);
  const world = mortalWorld(() => below(3));
  const options = {
    defaults: { attempts: 50, backoff: { type: 'fixed', delay: '2ms' } },
    retention: { done: true },
  };
  const { queue } = world.spawn(options);
  const hasQueueLimit = seed % 2 === 0;
  if (hasQueueLimit) await queue.limits.set({ concurrency: QUEUE_LIMIT });
  for (const [group, concurrency] of Object.entries(GROUPS))
    if (concurrency < Infinity) await queue.limits.set({ group, concurrency });
  await queue.limits.set({ group: 'rated', rate: { max: RATE.max, per: { ms: RATE.perMs } } });

  const running = new Set();
  const violations = [];
  const lastStarted = {};
  const ratedStarts = [];
  const workers = [];
  const startWorker = () => {
    const life = world.spawn(options);
    workers.push(life);
    life.queue.setHandler('job', async ({ group, payload, snooze }) => {
      if (life.isDead) return life.forEver;
      const run = { life, group, key: payload?.key };
      const others = [...running].filter((other) => !other.life.isDead);
      if (hasQueueLimit && others.length >= QUEUE_LIMIT) violations.push('over the limit of the queue');
      if (others.filter((other) => other.group === group).length >= GROUPS[group])
        violations.push(`over the limit of ${group}`);
      if (GROUPS[group] === 1 && payload < lastStarted[group]) violations.push(`${group} out of order`);
      if (run.key && others.some(({ key }) => key === run.key)) violations.push('two runs of one key');
      if (group === 'rated') ratedStarts.push(Date.now());
      lastStarted[group] = payload;
      running.add(run);
      if (below(2)) await sleep(below(4));
      running.delete(run);
      if (below(8) === 0) throw below(2) ? new Error('again') : snooze('1ms');
    });
    void life.queue.run({ concurrency: 1 + below(6), poll: { max: '20ms' } });
    life.queue.schedules
      .set('beat', { every: '30ms', name: 'job', missed: 'all' })
      .catch((error) => life.errors.push(error));
  };
  range(3).forEach(startWorker);

  const ids = [];
  for (const round of range(30)) {
    ids.push(
      ...(await queue.addJobs(Object.keys(GROUPS).map((group) => ({ name: 'job', payload: round, group })))),
    );
    await queue.addJob('job', { payload: { key: 'k', round }, unique: { key: 'k', onConflict: 'replace' } });
    if (below(4) === 0) await queue.cancel(ids[ids.length - 1 - below(Math.min(ids.length, 20))]);
    if (below(10) === 0) await queue.pause({ group: 'pair', for: '10ms' });
    if (below(10) === 0) await queue.limits.set({ eachGroup: true, weight: 1 + below(3) });
    if (below(4) === 0) {
      workers.filter(({ isDead }) => !isDead)[below(3)].kill();
      startWorker();
    }
    await sleep(below(8));
  }
  await until(() => queue.schedules.pause('beat'));
  await until(async () => {
    const { waiting, delayed, blocked, reserved } = await queue.stats();
    return waiting + delayed + blocked + reserved === 0;
  });

  expect(violations).toEqual([]);
  expect(ratedStarts.filter((at, index) => at - ratedStarts[index - RATE.max] < RATE.perMs)).toEqual([]);
  const { jobs } = await queue.listJobs({ limit: 1000 });
  const ticks = jobs.flatMap(({ scheduledAt }) => (scheduledAt ? Number(scheduledAt) : []));
  expect(ticks).toEqual(ticks.map((_, index) => ticks[0] + 30 * index));
  expect(jobs.find(({ payload }) => payload?.round === 29).status).toBe('done');
  expect(workers.flatMap(({ errors }) => errors)).toEqual([]);
  // No seat, key or ghost is left behind.
  await until(async () =>
    (await world.records('gate:default')).every(({ value }) => !/ready|running/.test(value)),
  );
  await until(
    async () =>
      [...(await world.records('key:default')), ...(await world.records('ghost:default'))].length === 0,
  );
});
