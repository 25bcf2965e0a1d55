/** How much work to keep at hand. */
const HORIZON_MS = 20;
const MAX_JOBS = 2000;

/** Sizes a worker's prefetch from how long its handlers take. */
export class Prefetch {
  #meanMs: number | undefined;
  /** Grows with each job, so that a few quick ones do not bring a large batch of slow ones. */
  #trust = 0;

  record(durationMs: number): void {
    this.#meanMs = this.#meanMs === undefined ? durationMs : this.#meanMs + (durationMs - this.#meanMs) / 16;
    if (this.#trust < MAX_JOBS) this.#trust += 2;
  }

  /** To be called when prefetched jobs had to be given back. */
  distrust(): void {
    this.#trust = 0;
  }

  size(concurrency: number): number {
    if (this.#meanMs === undefined || this.#meanMs > HORIZON_MS) return 0;
    return Math.min(this.#trust, Math.floor((concurrency * HORIZON_MS) / Math.max(this.#meanMs, 1e-6)));
  }
}
