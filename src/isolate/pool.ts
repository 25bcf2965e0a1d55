import { QueueError } from '../errors.js';
import { settlesWithin } from '../values/timers.js';
import type { Job } from '../worker/job.js';
import { Child, type Program } from './child.js';

/** When a child is replaced. */
export interface Lifespan {
  readonly maxJobs: number;
  readonly maxResidentBytes: number;
}

const START_PATIENCE_MS = 60_000;
const RETIRE_PATIENCE_MS = 5000;
/** While its child starts, a job's time to run is extended by this much at a time. */
const START_STEP_MS = 200;

/** Children that run one job at a time. There are as many as have been needed at once. */
export class Pool {
  readonly #program: Program;
  readonly #lifespan: Lifespan;
  readonly #all = new Set<Child>();
  readonly #idle = new Set<Child>();

  constructor(program: Program, lifespan: Lifespan) {
    this.#program = program;
    this.#lifespan = lifespan;
  }

  /** Gives a child that is ready. The time that one takes to start does not count against the job's `ttr`. */
  async take(job?: Job): Promise<Child> {
    for (const child of this.#idle) {
      this.#idle.delete(child);
      child.isInUse = true;
      if (child.isAlive) return child;
    }
    const child = new Child(this.#program);
    this.#all.add(child);
    void child.ended.then(() => this.#all.delete(child));
    const startedAt = performance.now();
    let grantedMs = 0;
    do {
      const waitedMs = Math.round(performance.now() - startedAt);
      if (waitedMs > START_PATIENCE_MS) {
        child.kill();
        const message =
          'An isolated process did not reach isolate() within a minute. Call it before the program starts to work.';
        throw new QueueError('WORKER_CRASHED', message, { retryable: true });
      }
      const ms = Math.max(0, waitedMs + START_STEP_MS - grantedMs);
      grantedMs += ms;
      job?.extend({ ms }).catch(() => "the job's signal has aborted, or the failure was reported");
    } while (!(await settlesWithin(child.ready, START_STEP_MS)));
    await child.ready;
    return child;
  }

  giveBack(child: Child): void {
    const { maxJobs, maxResidentBytes } = this.#lifespan;
    if (!child.isAlive) return;
    if (child.jobs >= maxJobs || child.residentBytes > maxResidentBytes)
      void child.retire(RETIRE_PATIENCE_MS);
    else {
      child.isInUse = false;
      this.#idle.add(child);
    }
  }

  /** Ends every child. Those that are still in a job have had their grace. */
  async close(killAfterMs: number): Promise<void> {
    this.#idle.clear();
    await Promise.all(
      [...this.#all].map((child) => child.retire(child.listener ? killAfterMs : RETIRE_PATIENCE_MS)),
    );
  }
}
