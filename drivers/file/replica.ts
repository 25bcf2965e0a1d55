import { StoreError } from '../../src/errors.js';
import type { CommitReply } from '../../src/store/store.js';
import { Tables } from '../memory/tables.js';
import { type CommitEntry, type Entry, FORMAT, jobOfRow, writeOfRow } from './entries.js';
import { damaged } from './errors.js';
import type { Folder } from './folder.js';
import type { Log } from './log.js';

/** What one `advance` reads before it lets other work run: some 10 ms. */
const STEP_BYTES = 2 ** 20;

/** What an entry came to: a commit's reply, the number of jobs trimmed, or just that it was read. */
type Outcome<Given extends Entry> = Given extends CommitEntry
  ? CommitReply
  : Given extends { op: 'trim' }
    ? number
    : true;

/**
 * This process's copy of the store: the newest snapshot, and then each journal entry in turn. The
 * tables change only by reading, so a write that fails leaves nothing to undo.
 */
export class Replica {
  tables = new Tables();
  /** The number of the file being read, or 0 when reading must start over. */
  generation = 0;
  /** Rises when workers may have something new to look at. */
  hints = 0;
  /** The last read threw. */
  hasFailed = false;
  readonly #folder: Folder;
  #log: Log<Entry> | undefined;
  #isInSnapshot = false;
  /** Until the end is first reached: the newest journal known to have entries. */
  #loadingTo: number | undefined;
  /** The weight of the tables at the last snapshot, plus the bytes of the journals ended since. */
  #weightOnDisk = 0;
  #closing: Promise<unknown> = Promise.resolve();

  constructor(folder: Folder) {
    this.#folder = folder;
  }

  /** About how much of the files a new snapshot would do away with. */
  get waste(): number {
    return this.#weightOnDisk + (this.#log?.position ?? 0) - this.tables.weight;
  }

  /** Reads on for a moment, and tells whether the end was reached. */
  advance(): boolean {
    return this.#orStartOver(() => {
      this.#log ??= this.#open();
      const log = this.#log;
      for (const limit = (log?.position ?? 0) + STEP_BYTES; log && log === this.#log; ) {
        const entry = log.read();
        if (!entry) return this.#reachEnd(log);
        this.#apply(entry, log, false);
        if (log.position > limit) break;
      }
      return false;
    });
  }

  /**
   * Appends an entry and reads up to it. Call it straight after `advance` has reached the end. Gives
   * nothing if the entry does not count, because it fell on a torn line or past the journal's end.
   */
  append<Given extends Entry>(entry: Given): Outcome<Given> | undefined {
    const log = this.#log as Log<Entry>;
    const hasName = log.append(entry);
    return this.#orStartOver(() => {
      if (!hasName && this.#folder.newestSnapshot() <= this.generation)
        throw damaged(log.path, 'was deleted or replaced while in use');
      while (log === this.#log) {
        const next = log.read();
        if (!next) break;
        const outcome = this.#apply(next, log, next === entry);
        if (next === entry) return outcome as Outcome<Given>;
      }
      return undefined;
    });
  }

  /** Resolves once all that the tables show is on the disk. */
  sync(): Promise<void> | undefined {
    return this.#log?.sync();
  }

  async close(): Promise<void> {
    this.#leave();
    await this.#closing;
  }

  #orStartOver<Result>(read: () => Result): Result {
    try {
      this.hasFailed = false;
      return read();
    } catch (error) {
      this.#leave();
      this.generation = 0;
      this.hasFailed = true;
      throw error;
    }
  }

  /** Gives nothing if a newer snapshot has replaced the file. Reading then starts over from there. */
  #open(): Log<Entry> | undefined {
    const folder = this.#folder;
    this.#isInSnapshot = this.generation === 0;
    if (this.#isInSnapshot) {
      this.tables = new Tables();
      this.generation = folder.newestSnapshot();
      this.#loadingTo = folder.newestJournal();
      if (this.generation === 0) throw damaged(folder.path, 'has lost its snapshot');
    }
    const path = folder.pathOf(this.#isInSnapshot ? 'snapshot' : 'journal', this.generation);
    this.#log = folder.open(path);
    // Checked after opening: a process that fell behind may have made a deleted journal's name again.
    if (folder.newestSnapshot() > this.generation) {
      this.#leave();
      this.generation = 0;
    } else if (!this.#log) {
      throw damaged(path, 'is missing');
    }
    return this.#log;
  }

  #reachEnd(log: Log<Entry>): true {
    if (this.#isInSnapshot || this.generation < (this.#loadingTo ?? 0))
      throw damaged(log.path, 'is damaged: its end is lost');
    this.#loadingTo = undefined;
    return true;
  }

  #apply(entry: Entry, log: Log<Entry>, isOwn: boolean): CommitReply | number | true {
    switch (entry.op) {
      case 'commit':
        if (!isOwn && entry.notify.length > 0) this.hints++;
        return this.#commit(entry);
      case 'trim':
        return this.tables.trimJobs(entry);
      case 'begin':
        if (entry.format > FORMAT) throw tooNew(log.path);
        this.tables = new Tables(entry.lastSeq);
        return true;
      case 'jobs':
        this.tables.restore(entry.jobs.map(jobOfRow), []);
        return true;
      case 'records':
        this.tables.restore([], entry.records);
        return true;
      case 'end':
        this.#moveOn(log, entry.next);
        return true;
      default:
        throw tooNew(log.path);
    }
  }

  #commit({ writes, stamp, claim, now }: CommitEntry): CommitReply {
    if (!this.tables.apply({ writes: writes.map(writeOfRow), stamp })) return { kind: 'conflict' };
    return { kind: 'committed', now, claimed: claim && this.tables.claim(claim, stamp, now) };
  }

  #moveOn(log: Log<Entry>, next: number): void {
    // No entry of the next journal may reach the disk before this one's end.
    if (!this.#isInSnapshot) log.syncNow();
    // Whoever ends a journal writes the snapshot. One still missing at a load has probably lost its writer.
    const isReplaced = this.#isInSnapshot || this.#loadingTo === undefined;
    this.#weightOnDisk = isReplaced ? this.tables.weight : this.#weightOnDisk + log.position;
    this.#leave();
    this.generation = next;
    this.hints++;
  }

  #leave(): void {
    // A failure to close says nothing that a sync has not said.
    this.#closing = Promise.allSettled([this.#closing, this.#log?.close()]).then(() => {});
    this.#log = undefined;
  }
}

function tooNew(path: string): StoreError {
  return new StoreError('STORE_TOO_NEW', `${path} was written by a newer jobmap. Upgrade jobmap here.`);
}
