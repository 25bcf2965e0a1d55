import type { Rate, Starts } from '../store/control.js';

/** Starts this close together, as a share of the period, are kept as one entry at the later time. */
const GRAIN = 1 / 100;

/** The starts that still count against the rate. */
export function recent(starts: Starts = [], rate: Rate | undefined, now: number): Starts {
  return rate ? starts.filter(([at]) => at + rate.perMs > now) : [];
}

export function countOf(starts: Starts): number {
  return starts.reduce((sum, [, count]) => sum + count, 0);
}

/** Adds starts that happened by now. They are only ever dated later than they were, so the rate stays strict. */
export function withStarts(starts: Starts, rate: Rate | undefined, count: number, now: number): Starts {
  if (!rate || count === 0) return starts;
  // Times are whole milliseconds, so a start in this one may have come at its very end.
  const at = Math.max(now + 1, starts.at(-1)?.[0] ?? 0);
  const slice = (time: number): number => Math.floor(time / Math.max(1, rate.perMs * GRAIN));
  const last = starts.at(-1);
  return last && slice(last[0]) === slice(at)
    ? starts.with(-1, [at, last[1] + count])
    : [...starts, [at, count]];
}

/** When this many of the starts will no longer count, or nothing if there are not so many. */
export function freedAt(starts: Starts, rate: Rate, wanted = 1): number | undefined {
  let freed = 0;
  for (const [at, count] of starts) {
    freed += count;
    if (freed >= wanted) return at + rate.perMs;
  }
  return undefined;
}
