/** The ready line holds about this many claims' worth: one running, one on its way and one to spare. */
const CLAIMS_READY = 3;
const MAX_WINDOW = 3000;
const FORGET_MS = 2000;

/**
 * Sizes the windows of a queue's groups: how many jobs of each may be ready at once. Each group
 * refills its window at the back of the ready line, so groups are served in the ratio of their
 * windows. Small windows make short turns, and large ones keep quick workers fed. This is only this
 * process's estimate, and no limit depends on it.
 */
export class Shares {
  /** How many jobs this process last asked for. */
  demand = 1;
  /** The weights of the groups that have a backlog, and room for more than their weight. */
  readonly #weights = new Map<string, number>();
  #total = 0;
  #forgetAt = 0;

  enter(group: string, weight: number, room: number): void {
    if (performance.now() > this.#forgetAt) {
      this.#forgetAt = performance.now() + FORGET_MS;
      this.#weights.clear();
      this.#total = 0;
    }
    this.leave(group);
    if (room <= weight) return;
    this.#weights.set(group, weight);
    this.#total += weight;
  }

  leave(group: string): void {
    this.#total -= this.#weights.get(group) ?? 0;
    this.#weights.delete(group);
  }

  windowOf(weight: number): number {
    const turns = Math.floor((this.demand * CLAIMS_READY) / Math.max(weight, this.#total));
    return Math.min(MAX_WINDOW, weight * Math.max(1, turns));
  }
}
