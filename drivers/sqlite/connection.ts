import { QueueClosedError, StoreError } from '../../src/errors.js';
import { sleep } from '../../src/values/timers.js';
import type { SqliteDatabase } from './database.js';
import { isBusy, storeError } from './errors.js';
import { Statements } from './statements.js';

const MAX_BUSY_WAIT_MS = 25;

/**
 * A connection whose calls wait for locks without blocking the event loop. SQLite's own waiting is
 * off, so a busy call fails at once and is tried again from a timer.
 */
export class Connection {
  readonly database: SqliteDatabase;
  readonly statements: Statements;
  readonly file: string;
  /** The `performance.now()` time at which each waiting call began. */
  readonly #waits = new Set<{ since: number }>();
  readonly isOwn: boolean;
  readonly #synchronous: string;
  #isClosed = false;

  /** `synchronous` is the pragma's level for our writes. */
  constructor(database: SqliteDatabase, isOwn: boolean, synchronous: 'FULL' | 'NORMAL') {
    requireOpen(database);
    this.database = database;
    this.statements = new Statements(database);
    this.file = this.statements.file();
    this.isOwn = isOwn;
    this.#synchronous = synchronous;
  }

  /** How long the call that has waited longest has been waiting. */
  get longestWaitMs(): number {
    const [first] = this.#waits;
    return first ? performance.now() - first.since : 0;
  }

  /**
   * Runs the work once no lock is in its way. On the user's connection it also waits out their
   * transaction, with which a write would be rolled back, and whose changes a read would see.
   */
  async whenFree<Result>(work: () => Result): Promise<Result> {
    let wait: { since: number } | undefined;
    try {
      for (;;) {
        if (this.#isClosed) throw new QueueClosedError();
        requireOpen(this.database);
        try {
          if (!this.database.inTransaction) return this.#withOurSettings(work);
        } catch (error) {
          if (!isBusy(error)) throw storeError(error, this.file);
        }
        wait ??= { since: performance.now() };
        this.#waits.add(wait);
        await sleep(Math.min(MAX_BUSY_WAIT_MS, 1 + (performance.now() - wait.since) / 50));
      }
    } finally {
      if (wait) this.#waits.delete(wait);
    }
  }

  /** Runs the work now, or gives `undefined` if that fails or would have to wait. */
  ifFree<Result>(work: () => Result): Result | undefined {
    try {
      return this.database.inTransaction ? undefined : this.#withOurSettings(work);
    } catch {
      return undefined;
    }
  }

  /** Runs the work in a write transaction, which is rolled back if it throws or gives `undefined`. */
  transaction<Result>(work: () => Result | undefined): Promise<Result | undefined> {
    const { statements, database } = this;
    return this.whenFree(() => {
      // A deferred transaction that has read fails, instead of waiting, when another has written since.
      statements.of('BEGIN IMMEDIATE').run();
      try {
        const result = work();
        if (result !== undefined) statements.of('COMMIT').run();
        return result;
      } finally {
        if (database.inTransaction) statements.of('ROLLBACK').run();
      }
    });
  }

  close(): void {
    this.#isClosed = true;
    if (this.isOwn) this.database.close();
  }

  /** The user's settings are read each time, since they may change them while the queue is open. */
  #withOurSettings<Result>(work: () => Result): Result {
    if (this.isOwn) return work();
    const restoring = (pragma: string): string =>
      `PRAGMA ${pragma} = ${this.statements.value(`PRAGMA ${pragma}`)};`;
    let theirs = restoring('busy_timeout');
    try {
      // First, since even reading the other setting may wait for a lock.
      this.database.exec('PRAGMA busy_timeout = 0');
      theirs += restoring('synchronous');
      this.database.exec(`PRAGMA synchronous = ${this.#synchronous}`);
      return work();
    } finally {
      this.database.exec(theirs);
    }
  }
}

function requireOpen(database: SqliteDatabase): void {
  if (!database.open)
    throw new StoreError('STORE_REFUSED', 'The "database" was closed. Close the queue first.');
}
