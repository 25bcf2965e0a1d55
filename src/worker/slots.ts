import type { QueueError } from '../errors.js';
import type { Events } from '../queue/events.js';
import type { Driver } from '../store/driver.js';
import { leaseMarginMs } from '../store/job-data.js';
import { Alarm } from '../values/timers.js';
import type { Execution } from './execution.js';

/** Running jobs are checked for a cancel this soon after a hint, and this often without one. */
const HINTED_CHECK_MS = 100;
const CHECK_EVERY_MS = 1000;
/** A handler is given up this long before its lease ends, so that an outcome which waited for it still counts. */
const LAST_CALL_MS = 500;

/** The running executions of a worker, with one timer for all of their deadlines and one check of their leases. */
export class Slots {
  readonly #driver: Driver;
  readonly #events: Events;
  readonly #giveUp: (execution: Execution) => void;
  readonly #executions = new Set<Execution>();
  readonly #deadlineAlarm = new Alarm(() => this.#enforceDeadlines());
  readonly #checkAlarm = new Alarm(() => void this.#check());
  #isChecking = false;

  /** `giveUp` is called for a handler that has not returned by the end of its lease. */
  constructor(driver: Driver, events: Events, giveUp: (execution: Execution) => void) {
    this.#driver = driver;
    this.#events = events;
    this.#giveUp = giveUp;
  }

  get size(): number {
    return this.#executions.size;
  }

  all(): Execution[] {
    return [...this.#executions];
  }

  add(execution: Execution): void {
    this.#executions.add(execution);
    this.#deadlineAlarm.ringBy(execution.deadline);
    this.#checkAlarm.ringBy(execution.startedAt + CHECK_EVERY_MS);
  }

  /** Tells whether it still had its slot. */
  remove(execution: Execution): boolean {
    return this.#executions.delete(execution);
  }

  /** A job may have been cancelled. */
  hint(withinMs = HINTED_CHECK_MS): void {
    if (this.#executions.size > 0) this.#checkAlarm.ringWithin(withinMs);
  }

  close(): void {
    this.#deadlineAlarm.clear();
    this.#checkAlarm.clear();
  }

  #enforceDeadlines(): void {
    const now = performance.now();
    let next = Infinity;
    for (const execution of this.all()) {
      const leaseEnd = execution.deadline + leaseMarginMs(execution.ttrMs) - LAST_CALL_MS;
      if (now >= execution.deadline) execution.timeOut();
      if (now >= leaseEnd) this.#giveUp(execution);
      else next = Math.min(next, now < execution.deadline ? execution.deadline : leaseEnd);
    }
    this.#deadlineAlarm.ringBy(next);
  }

  async #check(): Promise<void> {
    if (!this.#driver.check || this.#executions.size === 0) return;
    this.#checkAlarm.ringWithin(this.#isChecking ? HINTED_CHECK_MS : CHECK_EVERY_MS);
    const running = this.all().filter((execution) => !execution.hasEnded && !execution.isInTransaction);
    if (this.#isChecking || running.length === 0) return;
    this.#isChecking = true;
    try {
      const verdicts = await this.#driver.check(running.map(({ reservation }) => reservation));
      for (const [index, execution] of running.entries()) {
        const verdict = verdicts[index];
        if (verdict && verdict !== 'ok' && !execution.isInTransaction) execution.lose(verdict);
      }
    } catch (error) {
      if (this.#executions.size > 0) this.#events.report(error as QueueError);
    }
    this.#isChecking = false;
  }
}
