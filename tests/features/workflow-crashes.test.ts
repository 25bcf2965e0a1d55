import { describe, expect, test } from 'vitest';
import { defineWorkflow } from '../../src/index.js';
import { range, until } from '../core/queues.js';
import { randomGraphs, seeded } from '../support/graphs.js';
import { mortalWorld } from './mortal.js';

const diamond = (act) =>
  defineWorkflow('diamond')
    .step('top', () => act('top', 1))
    .step('left', ({ parentResults }) => act('left', parentResults.top + 1), { after: ['top'] })
    .step('right', ({ parentResults }) => act('right', parentResults.top + 2), { after: ['top'] })
    .step('bottom', ({ parentResults: { left, right } }) => act('bottom', left * right), {
      after: ['left', 'right'],
    });

const saga = (act) =>
  defineWorkflow('saga')
    .step('a', () => act('a'), { compensate: () => act('undo a') })
    .step('b', () => act('b'), { after: ['a'], compensate: () => act('undo b') })
    .step('c', () => Promise.reject(new Error('no')), { after: ['b'], attempts: 1 });

/** Runs a graph on a worker that dies at a moment, and then on another. Gives the run, and what ran without repeats. */
async function runWithDeath(define, diesAt) {
  const world = mortalWorld();
  const log = [];
  const { queue } = world.spawn();
  const id = await queue.workflows.start(define(() => {}));
  const startWorker = (options) => {
    const life = world.spawn(options);
    life.queue.workflows.register(
      define((name, result) => (life.isDead ? life.forEver : log.push(name) && result)),
    );
    void life.queue.run({ poll: { max: '10ms' } });
    return life;
  };
  const hasEnded = async () => (await queue.workflows.get(id)).status !== 'running';
  const first = startWorker({ diesAt });
  await until(async () => first.isDead || (await hasEnded()));
  const { moments } = first;
  const second = startWorker();
  await until(hasEnded);
  await Promise.all([first.kill(), second.queue.stop()]);
  return { moments, run: await queue.workflows.get(id), stats: await queue.stats(), log };
}

describe('a worker that is killed before or after any of its calls to the store', () => {
  async function atEveryMoment(define, check) {
    const { moments } = await runWithDeath(define, Infinity);
    expect(moments).toBeGreaterThan(20);
    for (const outcome of await Promise.all(range(moments).map((index) => runWithDeath(define, index + 1))))
      check(outcome);
  }

  test('leaves a diamond for another to finish', () =>
    atEveryMoment(diamond, ({ run, stats, log }) => {
      expect([run.status, run.steps.map(({ result }) => result)]).toEqual(['done', [1, 2, 3, 6]]);
      expect(stats).toMatchObject({ done: 4, blocked: 0, waiting: 0 });
      expect(log.length).toBeLessThanOrEqual(6);
    }));

  test('leaves a saga for another to compensate, in order', () =>
    atEveryMoment(saga, ({ run, stats, log }) => {
      expect(run.steps.map(({ status }) => status)).toEqual(['compensated', 'compensated', 'failed']);
      expect(log.filter((name, index) => name !== log[index - 1])).toEqual(['a', 'b', 'undo b', 'undo a']);
      expect([run.status, stats.done]).toEqual(['failed', 4]);
    }));
});

test.each(range(Number(process.env.SEEDS ?? 5)))(
  'random graphs end through crashes, cancels and retries, seed %i',
  async (seed) => {
    const below = seeded(seed + 1);
    const world = mortalWorld(() => below(3));
    const { queue } = world.spawn();
    let isMended = false;
    const cases = randomGraphs(seed, 6, () => !isMended);
    const graphs = cases.map(({ graph }) => graph);
    const workers = [];
    const startWorker = (diesAt) => {
      const life = world.spawn({ diesAt });
      for (const graph of graphs) life.queue.workflows.register(graph);
      void life.queue.run({ concurrency: 3, queues: ['default', 'q0', 'q1'], poll: { max: '10ms' } });
      workers.push(life);
    };
    for (const _ of range(4)) startWorker(20 + below(200));
    startWorker(Infinity);
    const ids = await Promise.all(graphs.map((graph) => queue.workflows.start(graph)));
    await queue.workflows.cancel(ids[0]);
    const allEnded = async () => (await queue.workflows.list({ status: 'running' })).runs.length === 0;
    await until(allEnded);
    for (const name of ['q0', 'q1'])
      expect(await queue.stats({ queue: name })).toMatchObject({ blocked: 0, waiting: 0 });

    isMended = true;
    for (const _ of range(2)) startWorker(20 + below(200));
    for (const id of ids) await queue.workflows.retry(id);
    await until(allEnded);
    for (const [index, id] of ids.entries())
      expect(await queue.workflows.waitFor(id)).toEqual(cases[index].expected);
    expect(workers.flatMap(({ errors }) => errors)).toEqual([]);
  },
);
