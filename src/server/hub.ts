import { type QueueError, UnsupportedError } from '../errors.js';
import { type Backstage, backstageOf } from '../queue/backstage.js';
import type { StoreQueue } from '../queue/store-queue.js';
import { StoreDriver } from '../store/store-driver.js';

/** What the routes of one server share. */
export class Hub {
  readonly queue: StoreQueue;
  readonly backstage: Backstage;
  readonly #closed = new AbortController();

  constructor(queue: StoreQueue) {
    this.queue = queue;
    this.backstage = backstageOf(queue);
  }

  /** Aborts when the server closes. */
  get closed(): AbortSignal {
    return this.#closed.signal;
  }

  async open(): Promise<StoreDriver> {
    const driver = await this.backstage.driver();
    if (driver instanceof StoreDriver) return driver;
    throw new UnsupportedError(`A server needs a store, such as SQLite or Redis, not ${driver.traits.name}.`);
  }

  report(error: QueueError): void {
    this.backstage.setup.events.report(error);
  }

  async close(): Promise<void> {
    this.#closed.abort();
  }
}
