import { sleep } from '../values/timers.js';

/** A worker, as the floor sees it. */
export interface Occupant {
  /** No handler runs, and no outcome is unsent. */
  readonly isStill: boolean;
  /** The floor is free again. */
  resume(): void;
}

/** Lets a job that is suspected of killing its process run with no other job in that process. */
class Floor {
  isTaken = false;
  readonly #occupants = new Set<Occupant>();

  enter(occupant: Occupant): void {
    this.#occupants.add(occupant);
  }

  leave(occupant: Occupant): void {
    this.#occupants.delete(occupant);
  }

  /** Stops all workers from starting jobs until `free`, and tells whether their running ones ended in time. */
  async take(patienceMs: number, signal: AbortSignal): Promise<boolean> {
    this.isTaken = true;
    const until = performance.now() + patienceMs;
    while (![...this.#occupants].every((occupant) => occupant.isStill)) {
      if (signal.aborted || performance.now() > until) return false;
      await sleep(5, signal);
    }
    return !signal.aborted;
  }

  free(): void {
    this.isTaken = false;
    for (const occupant of this.#occupants) occupant.resume();
  }
}

/** Shared by every queue, since a crash takes the whole process. */
export const floor: Floor = new Floor();
