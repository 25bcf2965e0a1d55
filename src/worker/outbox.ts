import type { QueueError } from '../errors.js';
import type { Events } from '../queue/events.js';
import type { Driver, Settlement, Verdict } from '../store/driver.js';
import { Alarm, outageDelayMs } from '../values/timers.js';

/** A settlement, and who wants to know what became of it. */
export interface Outgoing extends Settlement {
  readonly sender?: { settled(settlement: Settlement, verdict: Verdict): void } | undefined;
}

/** After this many refusals that waiting cannot mend, an outcome is given up and its job's lease decides. */
const MAX_REFUSALS = 5;

/** Keeps a worker's outcomes until the back end has them. */
export class Outbox {
  readonly #driver: Driver;
  readonly #events: Events;
  readonly #onChange: () => void;
  readonly #retryAlarm = new Alarm(() => this.#resume());
  readonly #refusals = new WeakMap<Outgoing, number>();
  #queued: Outgoing[] = [];
  #size = 0;
  #returns = 0;
  #failures = 0;
  #isBackingOff = false;
  #isAbandoned = false;

  constructor(driver: Driver, events: Events, onChange: () => void) {
    this.#driver = driver;
    this.#events = events;
    this.#onChange = onChange;
  }

  /** Outcomes that the back end has not confirmed. */
  get size(): number {
    return this.#size;
  }

  /** Whether reserving should wait: outcomes cannot be sent, or jobs that go first are on their way back. */
  get holdsBackReserves(): boolean {
    return this.#isBackingOff || this.#returns > 0;
  }

  add(outgoing: Outgoing): void {
    this.#queued.push(outgoing);
    this.#size++;
    if (outgoing.outcome === 'unstarted') this.#returns++;
  }

  flush(): void {
    if (this.#queued.length === 0 || this.#isBackingOff) return;
    const batch = this.#queued;
    this.#queued = [];
    this.#driver.settle(batch).then(
      (answers) => this.#answered(batch, answers),
      (error: QueueError) =>
        this.#answered(
          batch,
          batch.map(() => error),
        ),
    );
  }

  /** Stops trying. Those who wait for an outcome are told that it was lost. */
  abandon(): void {
    this.#isAbandoned = true;
    this.#retryAlarm.clear();
    for (const outgoing of this.#queued.splice(0)) this.#close(outgoing, 'lost');
  }

  #answered(batch: readonly Outgoing[], answers: readonly (Verdict | QueueError)[]): void {
    let failure: QueueError | undefined;
    for (let index = 0; index < batch.length; index++) {
      const outgoing = batch[index] as Outgoing;
      const answer = answers[index] as Verdict | QueueError;
      if (typeof answer === 'string') {
        this.#close(outgoing, answer);
        continue;
      }
      failure = answer;
      const refusals = (this.#refusals.get(outgoing) ?? 0) + (answer.retryable ? 0 : 1);
      this.#refusals.set(outgoing, refusals);
      if (refusals < MAX_REFUSALS && !this.#isAbandoned) this.#queued.push(outgoing);
      else this.#close(outgoing, 'lost');
    }
    if (!failure) this.#failures = 0;
    else if (!this.#isAbandoned) {
      this.#events.report(failure);
      this.#isBackingOff = true;
      this.#retryAlarm.ringWithin(outageDelayMs(++this.#failures));
    }
    this.#onChange();
  }

  #close(outgoing: Outgoing, verdict: Verdict): void {
    this.#size--;
    if (outgoing.outcome === 'unstarted') this.#returns--;
    outgoing.sender?.settled(outgoing, verdict);
  }

  #resume(): void {
    this.#isBackingOff = false;
    this.#onChange();
  }
}
