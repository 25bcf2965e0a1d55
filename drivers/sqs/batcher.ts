import type { QueueError } from '../../src/errors.js';
import { Alarm, type Deferred, defer, deferred, outageDelayMs, sleep } from '../../src/values/timers.js';
import { Pending } from '../plain/pending.js';

/** The most entries in a batch, and the most messages in a receive. */
export const MAX_BATCH = 10;
/** The most bytes in a message, and in a batch of them. */
export const MAX_BYTES = 2 ** 20;
const ENTRY_TRIES = 3;

/** How one kind of batch is sent. */
export interface BatchRules<Entry> {
  /** Gives the error of each entry that failed, by its index. */
  send(entries: readonly Entry[]): Promise<ReadonlyMap<number, QueueError>>;
  /** How many batches may be in flight. */
  readonly lanes: number;
  /** Whether sending an entry again, after a later one was accepted, would break their order. */
  mustPrecede?(entry: Entry, later: Entry): boolean;
}

interface Waiting<Entry> extends Deferred<void> {
  readonly entry: Entry;
  readonly bytes: number;
  /** The `performance.now()` time at which it leaves even in a batch that is not full. */
  readonly leavesAt: number;
}

/** Coalesces entries into batches within the limits of SQS, and answers for each entry by itself. */
export class Batcher<Entry> {
  readonly #rules: BatchRules<Entry>;
  readonly #alarm = new Alarm(() => this.#pump());
  readonly #unanswered = new Pending();
  #waiting: Waiting<Entry>[] = [];
  #head = 0;
  #inFlight = 0;
  #isPumpDue = false;

  constructor(rules: BatchRules<Entry>) {
    this.#rules = rules;
  }

  get isBusy(): boolean {
    return this.#inFlight > 0;
  }

  /** Entries of one turn of the event loop go together. `lingerMs` lets this one wait longer for company. */
  add(entry: Entry, bytes: number, lingerMs: number): Promise<void> {
    const waiting = { ...deferred(), entry, bytes, leavesAt: performance.now() + lingerMs };
    this.#waiting.push(waiting);
    this.#pumpSoon();
    return this.#unanswered.add(waiting.promise);
  }

  flushed(): Promise<void> {
    return this.#unanswered.ended();
  }

  #pumpSoon(): void {
    if (this.#isPumpDue) return;
    this.#isPumpDue = true;
    defer(() => {
      this.#isPumpDue = false;
      this.#pump();
    });
  }

  #pump(): void {
    this.#alarm.clear();
    while (this.#inFlight < this.#rules.lanes && this.#head < this.#waiting.length) {
      let bytes = 0;
      const batch = this.#waiting.slice(this.#head, this.#head + MAX_BATCH).filter((waiting, index) => {
        bytes += waiting.bytes;
        return index === 0 || bytes <= MAX_BYTES;
      });
      const leavesAt = Math.min(...batch.map((waiting) => waiting.leavesAt));
      if (batch.length < MAX_BATCH && bytes <= MAX_BYTES && leavesAt > performance.now()) {
        this.#alarm.ringBy(leavesAt);
        break;
      }
      this.#head += batch.length;
      void this.#send(batch);
    }
    // Dropped by halves, so that a long backlog is not moved for each batch.
    if (this.#head * 2 < this.#waiting.length) return;
    this.#waiting = this.#waiting.slice(this.#head);
    this.#head = 0;
  }

  async #send(batch: Waiting<Entry>[]): Promise<void> {
    this.#inFlight++;
    let left = batch;
    try {
      for (let tries = 1; left.length > 0; tries++) {
        if (tries > 1) await sleep(outageDelayMs(tries - 1));
        left = this.#answer(
          left,
          await this.#rules.send(left.map(({ entry }) => entry)),
          tries < ENTRY_TRIES,
        );
      }
    } catch (error) {
      // The SDK has tried three times. In an outage, those behind would each wait as long again.
      const behind = (error as QueueError).retryable ? this.#waiting.splice(this.#head) : [];
      for (const waiting of [...left, ...behind]) waiting.reject(error);
    }
    this.#inFlight--;
    if (this.#head < this.#waiting.length) this.#pumpSoon();
  }

  /** Gives the entries to send again. */
  #answer(
    batch: Waiting<Entry>[],
    errors: ReadonlyMap<number, QueueError>,
    mayRetry: boolean,
  ): Waiting<Entry>[] {
    return batch.filter((waiting, index) => {
      const error = errors.get(index);
      if (!error) return waiting.resolve();
      const isOvertaken = batch.some(
        ({ entry }, later) =>
          later > index && !errors.has(later) && this.#rules.mustPrecede?.(waiting.entry, entry),
      );
      return (mayRetry && error.retryable && !isOvertaken) || waiting.reject(error);
    });
  }
}
