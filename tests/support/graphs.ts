import { defineWorkflow } from '../../src/index.js';

/** A Lehmer generator of whole numbers below a bound. */
export function seeded(seed) {
  let state = (seed + 1) * 7919;
  return (bound) => {
    state = (state * 48_271) % 2_147_483_647;
    return state % bound;
  };
}

/**
 * Random graphs over the queues `q0` and `q1`, the same for the same seed, each with the results that
 * it must come to. Some steps are skipped, and some fail while `isBroken()`.
 */
export function randomGraphs(seed, count, isBroken = () => false) {
  const below = seeded(seed);
  return Array.from({ length: count }, (_, number) => {
    let graph = defineWorkflow(`graph${number}`);
    const expected = {};
    const sumOf = (results, after) => (after.reduce((sum, name) => sum + (results[name] ?? 0), 1) % 1000) + 1;
    for (let index = 0, size = 2 + below(80); index < size; index++) {
      const after = [...new Set(Array.from({ length: index && below(4) }, () => `s${below(index)}`))];
      const [isSkipped, isFragile, canUndo] = [below(10) === 0, below(25) === 0, below(4) === 0];
      const runs = !isSkipped && (after.length === 0 || after.some((name) => expected[name]));
      expected[`s${index}`] = runs ? sumOf(expected, after) : undefined;
      const handler = ({ parentResults }) =>
        isFragile && isBroken() ? Promise.reject(new Error('broken')) : sumOf(parentResults, after);
      const compensate = canUndo ? () => {} : undefined;
      graph = graph.step(`s${index}`, handler, {
        after,
        attempts: 1,
        when: () => !isSkipped,
        compensate,
        queue: `q${index % 2}`,
      });
    }
    return { graph, expected };
  });
}
