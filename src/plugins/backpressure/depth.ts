import { OptionError, RateLimitError } from '../../errors.js';
import type { StoreQueue } from '../../queue/store-queue.js';
import { show } from '../../values/checks.js';
import { settlesWithin, sleep } from '../../values/timers.js';

/** A count serves this long, and for this share of the room that it found. Other producers may be using the rest. */
const FRESH_MS = 250;
const SHARE_OF_ROOM = 1 / 4;
/** Counting a long queue is dear, so a rest of this many times its length follows each count. */
const REST_FACTOR = 4;
const MAX_REST_MS = 1000;
const POLL_MS = 50;
const RETRY_AFTER_MS = 1000;
/** A count may need a connection that the caller's own transaction holds, and then comes after that. */
const TRANSACTION_PATIENCE_MS = 250;

/** Admits adds to one queue while it has room, by a recent count and this process's own adds since. */
export class Depth {
  readonly #owner: StoreQueue;
  readonly #queue: string;
  readonly #max: number;
  /** Jobs that were admitted, and those of them whose add has ended. */
  #admitted = 0;
  #ended = 0;
  /** The last count, less the jobs that had ended when it began. */
  #base = 0;
  /** Up to this many admitted jobs, and until this time, no new count is needed. */
  #allowance = 0;
  #freshUntil = 0;
  #restUntil = 0;
  #counting: Promise<void> = Promise.resolve();
  #nextCount: Promise<void> | undefined;
  /** Since when a count has been asked for and has not come. */
  #askedAt: number | undefined;

  constructor(owner: StoreQueue, queue: string, max: number) {
    this.#owner = owner;
    this.#queue = queue;
    this.#max = max;
  }

  /** Resolves once there is room for the jobs, or throws after `waitMs`. Each must then be given to `ended`. */
  async admit(jobs: number, waitMs: number, isInTransaction: boolean): Promise<void> {
    if (jobs > this.#max) {
      throw new OptionError(
        `${jobs} jobs at once can never fit under the "maxDepth" of ${this.#max} of queue ${show(this.#queue)}. Split them.`,
      );
    }
    // Waiting would hold the transaction's locks, which workers may need to make room.
    const until = isInTransaction ? 0 : performance.now() + waitMs;
    while (this.#admitted + jobs > this.#allowance || performance.now() > this.#freshUntil) {
      const counted = this.#count();
      const patienceMs = (this.#askedAt as number) + TRANSACTION_PATIENCE_MS - performance.now();
      if (!isInTransaction || (await settlesWithin(counted, patienceMs))) await counted;
      const depth = this.#base + this.#admitted;
      if (depth + jobs <= this.#max) break;
      if (performance.now() >= until) {
        const message = `Queue ${show(this.#queue)} is full: ${depth} jobs wait, and "maxDepth" is ${this.#max}. Try again later.`;
        throw new RateLimitError(message, RETRY_AFTER_MS);
      }
      await sleep(Math.min(POLL_MS, until - performance.now()));
    }
    this.#admitted += jobs;
  }

  /** These admitted jobs are stored, or never will be. */
  ended(jobs: number): void {
    this.#ended += jobs;
  }

  /** Resolves at the end of a count that begins after this call. */
  #count(): Promise<void> {
    this.#askedAt ??= performance.now();
    this.#nextCount ??= this.#counting.then(async () => {
      if (this.#restUntil - performance.now() > 1) await sleep(this.#restUntil - performance.now());
      this.#nextCount = undefined;
      const reading = this.#read();
      this.#counting = reading.catch(() => undefined);
      return reading;
    });
    return this.#nextCount;
  }

  async #read(): Promise<void> {
    const [ended, startedAt] = [this.#ended, performance.now()];
    const { waiting } = await this.#owner.stats({ queue: this.#queue });
    const now = performance.now();
    const restMs = Math.min(MAX_REST_MS, REST_FACTOR * (now - startedAt));
    this.#base = waiting - ended;
    this.#allowance = this.#admitted + Math.floor((this.#max - this.#base - this.#admitted) * SHARE_OF_ROOM);
    this.#restUntil = now + restMs;
    this.#freshUntil = now + FRESH_MS + restMs;
    this.#askedAt = undefined;
  }
}
