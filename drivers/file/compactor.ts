import { nextTurn } from '../../src/values/timers.js';
import { storeError } from './errors.js';
import type { Folder } from './folder.js';
import type { Replica } from './replica.js';
import { writeSnapshot } from './snapshot.js';

/** Waste below this is not worth the syncs of a compaction. */
const MIN_WASTE = 4 * 2 ** 20;
/** Each failed try leaves one more journal, and may fill the disk for a moment. */
const RETRY_MS = 30_000;

/**
 * Ends the journal and writes a snapshot, while writing goes on in the next journal. Any process may
 * try: the first `end` in a journal counts, and a crash at any step only leaves files for the next try.
 */
export class Compactor {
  /** Why the last compaction failed, if it did. */
  hazard: string | undefined;
  readonly #folder: Folder;
  readonly #replica: Replica;
  #running: Promise<void> | undefined;
  #retryAt = 0;

  constructor(folder: Folder, replica: Replica) {
    this.#folder = folder;
    this.#replica = replica;
  }

  /** Starts once the waste outweighs the live data, which keeps the cost of a job the same at any backlog. */
  startIfDue(): void {
    const { waste, tables } = this.#replica;
    if (this.hazard ? performance.now() > this.#retryAt : waste > tables.weight + MIN_WASTE) this.start();
  }

  start(): void {
    this.#running ??= this.#compact()
      .then(
        () => undefined,
        (error) => `Compaction failed, so the journal grows. ${storeError(error, this.#folder.path).message}`,
      )
      .then((hazard) => {
        this.hazard = hazard;
        this.#retryAt = performance.now() + RETRY_MS;
        this.#running = undefined;
      });
  }

  /** Waits for a running compaction, so that short-lived processes complete theirs. */
  async finish(): Promise<void> {
    await this.#running;
  }

  async #compact(): Promise<void> {
    const [folder, replica] = [this.#folder, this.#replica];
    const next = replica.generation + 1;
    folder.removeAbandonedDrafts();
    folder.create(folder.pathOf('journal', next));
    // Every process syncs a journal at its end, and blocks while it does. This leaves them little to wait for.
    await Promise.all([folder.sync(), replica.sync()]);
    for (; ; await nextTurn()) {
      const isAtEnd = replica.advance();
      if (replica.generation !== next - 1) return;
      if (isAtEnd && replica.append({ op: 'end', next })) break;
    }
    await writeSnapshot(folder, next, replica.tables.contents());
  }
}
