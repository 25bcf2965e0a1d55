import { getHeapStatistics } from 'node:v8';
import { QueueClosedError, StoreError } from '../../src/errors.js';
import type {
  Commit,
  CommitReply,
  JobCounts,
  JobScan,
  Line,
  RecordScan,
  Store,
  StoredJob,
  StoredRecord,
  StoreTraits,
  Trim,
  Write,
} from '../../src/store/store.js';
import { Alarm, nextTurn } from '../../src/values/timers.js';
import type { Durability } from '../local/settings.js';
import { watchFile } from '../local/watch.js';
import { claimedWithin, type Tables, weightOfJob } from '../memory/tables.js';
import { Compactor } from './compactor.js';
import { rowOfWrite } from './entries.js';
import { storeError } from './errors.js';
import type { Folder } from './folder.js';
import { SocketPresence } from './presence.js';
import { Replica } from './replica.js';

/** How often an idle connection reads on, so that its next call has no backlog to read, nor it a deleted file open. */
const FOLLOW_MS = 250;

/**
 * A store in a folder, which any number of processes on one host may share. A change is a request
 * appended to the journal, and its outcome is whatever reading the journal makes of it. Nothing is
 * locked, so a process that dies or freezes holds up no other.
 */
export class FileStore implements Store {
  readonly traits: StoreTraits = { name: 'file', lanes: 1, batchWrites: 2000 };
  readonly presence: SocketPresence;
  readonly #folder: Folder;
  readonly #isDurable: boolean;
  readonly #replica: Replica;
  readonly #compactor: Compactor;
  readonly #watches = new Set<() => void>();
  readonly #follower = new Alarm(() => this.#follow(), { keepsAlive: false });
  /** More could leave the store too big to open and drain: text beyond Latin-1 takes twice its weight. */
  readonly #maxWeight = getHeapStatistics().heap_size_limit * 0.4;
  #isClosed = false;

  constructor(folder: Folder, durability: Durability) {
    this.#folder = folder;
    this.#isDurable = durability === 'power-loss';
    this.#replica = new Replica(folder);
    this.#compactor = new Compactor(folder, this.#replica);
    this.presence = new SocketPresence(folder);
  }

  /** Reads all that the folder holds. */
  async load(): Promise<this> {
    try {
      await this.#call(() => true);
    } catch (error) {
      await this.close();
      throw error;
    }
    this.#follow();
    return this;
  }

  async now(): Promise<number> {
    return Date.now();
  }

  commit({ writes, stamp, notify, claim: request }: Commit): Promise<CommitReply> {
    return this.#call((tables) => {
      const now = Date.now();
      // Lost races and idle polls are answered from the tables, and leave no line in the journal.
      if (!tables.allows(writes)) return { kind: 'conflict' };
      if (writes.length === 0 && notify.length === 0 && !(request && tables.wouldClaim(request, now)))
        return { kind: 'committed', now, claimed: request && tables.claim(request, stamp, now) };
      this.#checkRoom(tables, writes);
      const claim = request && { sources: request.sources, limit: request.limit, lease: request.lease };
      const reply = this.#replica.append({
        op: 'commit',
        now,
        stamp,
        notify,
        claim,
        writes: writes.map(rowOfWrite),
      });
      if (reply?.kind !== 'committed') return reply;
      this.#compactor.startIfDue();
      return {
        ...reply,
        claimed: request && reply.claimed && claimedWithin(reply.claimed, request.payloadLimit),
      };
    });
  }

  trimJobs(trim: Trim): Promise<number> {
    return this.#call((tables) => {
      if (!tables.wouldTrim(trim)) return 0;
      const count = this.#replica.append({ op: 'trim', ...trim });
      if (count) this.#compactor.startIfDue();
      return count;
    });
  }

  getJobs(ids: readonly string[], payloadLimit: number): Promise<StoredJob[]> {
    return this.#call((tables) => tables.getJobs(ids, payloadLimit));
  }

  scanJobs(scan: JobScan): Promise<StoredJob[]> {
    return this.#call((tables) => tables.scanJobs(scan));
  }

  firstBlocked(queue: string, lines: readonly Line[]): Promise<StoredJob[]> {
    return this.#call((tables) => tables.firstBlocked(queue, lines));
  }

  countJobs(queue: string): Promise<JobCounts> {
    return this.#call((tables) => tables.countJobs(queue, Date.now()));
  }

  listQueues(): Promise<string[]> {
    return this.#call((tables) => tables.listQueues());
  }

  listKinds(): Promise<string[]> {
    return this.#call((tables) => tables.listKinds());
  }

  getRecords(kind: string, keys: readonly string[]): Promise<StoredRecord[]> {
    return this.#call((tables) => tables.getRecords(kind, keys));
  }

  scanRecords(scan: RecordScan): Promise<StoredRecord[]> {
    return this.#call((tables) => tables.scanRecords(scan));
  }

  watch(listener: () => void): () => void {
    const replica = this.#replica;
    const stop = watchFile(
      {
        path: () => this.#folder.pathOf('journal', replica.generation),
        signature: () => {
          this.#follow();
          return String(replica.hints);
        },
      },
      listener,
    );
    this.#watches.add(stop);
    return () => {
      this.#watches.delete(stop);
      stop();
    };
  }

  async diagnose(): Promise<string[]> {
    const isCrowded = this.#replica.tables.weight > this.#maxWeight * 0.8;
    const hazards = [this.#compactor.hazard, this.presence.hazard, isCrowded ? this.#crowding() : undefined];
    return hazards.filter((hazard) => hazard !== undefined);
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    this.#follower.clear();
    for (const stop of this.#watches) stop();
    await this.presence.close();
    await this.#compactor.finish();
    await this.#replica.close();
  }

  /** Runs the work on tables that are up to date, and again for as long as it gives nothing. */
  async #call<Result>(work: (tables: Tables) => Result | undefined): Promise<Result> {
    try {
      for (; ; await nextTurn()) {
        if (this.#isClosed) throw new QueueClosedError();
        const result = this.#replica.advance() ? work(this.#replica.tables) : undefined;
        if (result === undefined) continue;
        // Reads wait too: no answer may rest on another's entry that a power cut could still undo.
        if (this.#isDurable) await this.#replica.sync()?.catch(this.#rewrite);
        return result;
      }
    } catch (error) {
      throw storeError(error, this.#folder.path);
    }
  }

  /** After a failed sync the system may drop what it could not write, so all is written anew from memory. */
  readonly #rewrite = (error: unknown): never => {
    if (!this.#isClosed) this.#compactor.start();
    throw error;
  };

  #follow(): void {
    let isAtEnd = true;
    try {
      if (!this.#replica.hasFailed) isAtEnd = this.#replica.advance();
    } catch {
      // The next call reads from the start, and its caller hears what is wrong.
    }
    this.#follower.ringWithin(isAtEnd ? FOLLOW_MS : 0);
  }

  #checkRoom(tables: Tables, writes: readonly Write[]): void {
    let added = 0;
    for (const write of writes) if (write.op === 'insert') added += weightOfJob(write);
    if (added > 0 && tables.weight + added > this.#maxWeight)
      throw new StoreError('STORE_FULL', this.#crowding());
  }

  #crowding(): string {
    const megabytes = (weight: number): number => Math.round(weight / 2 ** 20);
    return `The jobs in ${this.#folder.path} take ${megabytes(this.#replica.tables.weight)} of the ${megabytes(this.#maxWeight)} MB of memory that this process can give them. Run or purge some, raise Node's --max-old-space-size, or move to SQLite.`;
  }
}
