import { QueueClosedError, QueueError } from '../errors.js';
import type { Driver } from '../store/driver.js';
import { settlesWithin } from '../values/timers.js';
import type { Plugins } from './plugins.js';

const OPEN_PATIENCE_MS = 10_000;

/** Opens a queue's driver on first use and starts its plugins. After a failure, the next use tries again. */
export class Connection {
  readonly #open: () => Promise<Driver>;
  readonly #plugins: Plugins;
  #driver: Driver | undefined;
  #preparing: Promise<Driver> | undefined;
  #isClosed = false;

  constructor(open: () => Promise<Driver>, plugins: Plugins) {
    this.#open = open;
    this.#plugins = plugins;
  }

  /**
   * The driver, with no promise once it is open. A call made while plugins start does not wait for
   * them, since it may come from one of them.
   */
  driver(): Promise<Driver> | Driver {
    if (this.#isClosed) throw new QueueClosedError();
    return this.#driver && (this.#preparing || !this.#plugins.haveUnstarted) ? this.#driver : this.ready();
  }

  /** Like `driver`, but it does not wait for long: opening may need a lock that the caller's transaction holds. */
  driverForTransaction(isSync: boolean): Promise<Driver> | Driver {
    if (this.#isClosed) throw new QueueClosedError();
    if (this.#driver) return this.#driver;
    const notOpen = new QueueError(
      'INVALID_STATE',
      'The queue is not open yet. Before the transaction: await queue.ready()',
    );
    if (isSync) throw notOpen;
    const ready = this.ready();
    return settlesWithin(ready, OPEN_PATIENCE_MS).then((isSettled) =>
      isSettled ? ready : Promise.reject(notOpen),
    );
  }

  /** The driver, once every plugin has started. */
  ready(): Promise<Driver> {
    if (this.#isClosed) return Promise.reject(new QueueClosedError());
    this.#preparing ??= this.#prepare().finally(() => {
      this.#preparing = undefined;
    });
    return this.#preparing;
  }

  async close(): Promise<void> {
    // The calls that wait for this were made first, so they reach the driver before it closes.
    if (this.#preparing) await settlesWithin(this.#preparing, OPEN_PATIENCE_MS);
    await this.#plugins.stop();
    this.#isClosed = true;
    await this.#driver?.close();
  }

  async #prepare(): Promise<Driver> {
    if (!this.#driver) {
      const driver = await this.#open();
      // `close` has given up waiting for it.
      if (this.#isClosed) return driver.close().then(() => Promise.reject(new QueueClosedError()));
      this.#driver = driver;
    }
    await this.#plugins.start();
    return this.#driver;
  }
}
