import { existsSync, rmSync } from 'node:fs';
import type { Presence } from '../../src/store/store.js';
import type { SqliteConstructor, SqliteDatabase } from './database.js';
import { storeError } from './errors.js';

const WITNESS = 'file-lock';

/**
 * Presence as an exclusive lock on an empty database beside the real one. SQLite takes the kernel's
 * lock on every system, and such a lock is also seen from another container on the same volume.
 */
export class LockPresence implements Presence {
  readonly #Database: SqliteConstructor;
  readonly #file: string;
  readonly #locks = new Map<string, SqliteDatabase>();

  /** `file` is the real database's; with none, no presence is held. */
  constructor(Database: SqliteConstructor, file: string) {
    this.#Database = Database;
    this.#file = file;
  }

  async hold(workerId: string): Promise<string | undefined> {
    if (!this.#file) return undefined;
    const path = this.#pathOf(workerId);
    if (this.#locks.has(workerId) && existsSync(path)) return WITNESS;
    try {
      this.#locks.get(workerId)?.close();
      this.#locks.delete(workerId);
      const lock = new this.#Database(path, { timeout: 100 });
      lock.exec('PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE');
      this.#locks.set(workerId, lock);
    } catch (error) {
      throw storeError(error, path);
    }
    return WITNESS;
  }

  async release(workerId: string): Promise<void> {
    this.#locks.get(workerId)?.close();
    this.#locks.delete(workerId);
    if (this.#file) rmSync(this.#pathOf(workerId), { force: true });
  }

  async isGone(workerId: string, witness: string): Promise<boolean> {
    if (witness !== WITNESS || !this.#file) return false;
    const path = this.#pathOf(workerId);
    if (!existsSync(path)) return true;
    let probe: SqliteDatabase | undefined;
    try {
      probe = new this.#Database(path, { timeout: 0, readonly: true });
      probe.exec('PRAGMA schema_version');
      return true;
    } catch {
      // Locked, or not ours to read. Either way it is not known to be gone, and the lease decides.
      return false;
    } finally {
      probe?.close();
    }
  }

  async close(): Promise<void> {
    for (const workerId of this.#locks.keys()) await this.release(workerId);
  }

  #pathOf(workerId: string): string {
    return `${this.#file}-worker-${encodeURIComponent(workerId)}`;
  }
}
