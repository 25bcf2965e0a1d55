// What the actors and the checker must agree on.

/** The concurrency of each limited group. `ordered` also runs in order. */
export const CONCURRENCY = { ordered: 1, trio: 3 };
export const RATE = { group: 'rated', max: 100, perMs: 500 };
export const TTR_MS = 3000;
export const TICK_MS = 250;

/** Milliseconds on a clock that all processes of the machine share, and that no fault moves. */
export const now = () => Number(process.hrtime.bigint() / 1000n) / 1000;
