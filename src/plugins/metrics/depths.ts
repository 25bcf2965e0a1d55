import { type QueueError, StoreError } from '../../errors.js';
import type { StoreQueue } from '../../queue/store-queue.js';
import type { JobStatus } from '../../store/store.js';
import { settlesWithin } from '../../values/timers.js';

/** What the store said of a queue. Without `counts`, it did not answer. */
export interface Depth {
  readonly queue: string;
  readonly counts?: Readonly<Record<JobStatus, number>>;
  readonly oldestWaitMs?: number;
}

/** A scrape must not fail with the store: the counters matter most just then. */
const PATIENCE_MS = 3000;

/** Reads the queues that a registry's queue objects watch. The gauges of one scrape share a reading. */
export class Depths {
  readonly watchers = new Map<StoreQueue, ReadonlySet<string>>();
  /** A read that outlasts its scrape serves the next, so that they do not pile up on a slow store. */
  readonly #reads = new Map<string, Promise<Depth>>();
  #reading: Promise<Depth[]> | undefined;

  read(): Promise<Depth[]> {
    const byName = new Map(
      [...this.watchers].flatMap(([queue, names]) => [...names].map((name) => [name, queue])),
    );
    this.#reading ??= Promise.all([...byName].map(([name, queue]) => this.#readOne(queue, name))).finally(
      () => {
        this.#reading = undefined;
      },
    );
    return this.#reading;
  }

  async #readOne(queue: StoreQueue, name: string): Promise<Depth> {
    const scope = { queue: name };
    const read =
      this.#reads.get(name) ??
      Promise.all([queue.stats(scope), queue.oldestWaitMs(scope)])
        .then(([counts, oldestWaitMs]) => ({ queue: name, counts, oldestWaitMs }))
        .finally(() => this.#reads.delete(name));
    this.#reads.set(name, read);
    try {
      if (await settlesWithin(read, PATIENCE_MS)) return await read;
      throw new StoreError(
        'STORE_UNAVAILABLE',
        `The store did not answer a scrape within ${PATIENCE_MS} ms. Check its load.`,
      );
    } catch (error) {
      // A queue that closes before its first use stops no plugin.
      if ((error as QueueError).code === 'QUEUE_CLOSED') this.watchers.delete(queue);
      else queue.report(error as QueueError);
      return scope;
    }
  }
}
