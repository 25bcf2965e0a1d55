import { QueueClosedError } from '../../src/errors.js';
import type { Presence } from '../../src/store/store.js';
import type { Run, Session, Sessions } from './sessions.js';

/** A server's locks that last as long as a connection. */
export interface SessionLocks {
  /** Takes the worker's lock unless this connection has it. Gives the witness, if the lock is held. */
  take(run: Run, workerId: string): Promise<string | undefined>;
  free(run: Run, workerId: string): Promise<unknown>;
  isFree(run: Run, workerId: string, witness: string): Promise<boolean>;
}

/** Opens a connection outside the pool, and calls `onEnd` if it is lost. Gives nothing where sessions are not kept. */
export type Dial = (onEnd: () => void) => Promise<Session | undefined>;

/**
 * Presence as a lock on a connection of its own, open while a worker is present. It is not taken from
 * the pool, which a few queues with workers would otherwise use up.
 */
export class SessionPresence implements Presence {
  readonly #dial: Dial;
  readonly #locks: SessionLocks;
  readonly #pool: Sessions;
  readonly #workers = new Set<string>();
  #session: Promise<Session | undefined> | undefined;
  #calls = 0;
  #isClosed = false;

  constructor(dial: Dial, locks: SessionLocks, pool: Sessions) {
    this.#dial = dial;
    this.#locks = locks;
    this.#pool = pool;
  }

  hold(workerId: string): Promise<string | undefined> {
    this.#workers.add(workerId);
    return this.#call((run) => this.#locks.take(run, workerId));
  }

  async release(workerId: string): Promise<void> {
    if (!this.#workers.delete(workerId)) return;
    if (this.#workers.size === 0) this.#hangUp();
    else await this.#call((run) => this.#locks.free(run, workerId));
  }

  isGone(workerId: string, witness: string): Promise<boolean> {
    return this.#pool.use((run) => this.#locks.isFree(run, workerId, witness));
  }

  /** A stall elsewhere does not end the connection: a live worker would then look gone. */
  abandon(): void {
    if (this.#calls > 0) this.#hangUp();
  }

  close(): void {
    this.#isClosed = true;
    this.#hangUp();
  }

  async #call<Result>(work: (run: Run) => Promise<Result>): Promise<Result | undefined> {
    if (this.#isClosed) throw new QueueClosedError();
    const hangUp = (): void => {
      if (this.#session === opening) this.#hangUp();
    };
    const opening = this.#session ?? this.#dial(hangUp);
    this.#session = opening;
    this.#calls++;
    try {
      const session = await opening;
      return session && (await work(session.run));
    } catch (error) {
      hangUp();
      throw error;
    } finally {
      this.#calls--;
    }
  }

  #hangUp(): void {
    this.#session?.then(
      (session) => session?.destroy(),
      () => 'its caller has the error',
    );
    this.#session = undefined;
  }
}
