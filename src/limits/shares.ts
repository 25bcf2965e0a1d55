/** The ready line holds about this many claims' worth: one running, one on its way and one to spare. */
const CLAIMS_READY = 3;
const MAX_WINDOW = 3000;
/** Among several groups, a round is at most this share of what they have run together, which bounds how unfair it can be so far. */
const ROUND_SHARE = 1 / 10;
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
  /** The jobs that were let in since one group last had the queue to itself. */
  #shared = 0;
  /** Groups that are not seen for a while have been finished by other processes. */
  readonly #seen = new Set<string>();
  #forgetAt = 0;

  enter(group: string, weight: number, room: number): void {
    this.leave(group);
    if (room <= weight) return;
    this.#weights.set(group, weight);
    this.#seen.add(group);
    this.#total += weight;
  }

  leave(group: string): void {
    this.#total -= this.#weights.get(group) ?? 0;
    this.#weights.delete(group);
  }

  admitted(count: number): void {
    this.#shared = this.#weights.size > 1 ? this.#shared + count : 0;
    if (performance.now() < this.#forgetAt) return;
    this.#forgetAt = performance.now() + FORGET_MS;
    for (const group of this.#weights.keys()) if (!this.#seen.has(group)) this.leave(group);
    this.#seen.clear();
  }

  windowOf(weight: number): number {
    const round = Math.min(
      this.demand * CLAIMS_READY,
      this.#weights.size > 1 ? this.#shared * ROUND_SHARE : Infinity,
    );
    const turns = Math.floor(round / Math.max(weight, this.#total));
    return Math.min(MAX_WINDOW, weight * Math.max(1, turns));
  }
}
