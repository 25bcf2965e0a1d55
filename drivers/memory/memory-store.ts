import type {
  Commit,
  CommitReply,
  JobCounts,
  JobScan,
  Line,
  Presence,
  RecordScan,
  Store,
  StoredJob,
  StoredRecord,
  StoreTraits,
  Trim,
} from '../../src/store/store.js';
import { claimedWithin, Tables } from './tables.js';

/** A store in this process's memory. Several queue objects may share one; it ends with the process. */
export class MemoryStore implements Store {
  readonly traits: StoreTraits = { name: 'memory', lanes: 1, batchWrites: 5000 };
  protected tables = new Tables();
  readonly #listeners = new Set<(queue?: string) => void>();
  readonly #workers = new Set<string>();

  readonly presence: Presence = {
    hold: async (workerId) => {
      this.#workers.add(workerId);
      return 'memory';
    },
    release: async (workerId) => void this.#workers.delete(workerId),
    isGone: async (workerId, witness) => witness === 'memory' && !this.#workers.has(workerId),
  };

  async now(): Promise<number> {
    return this.readClock();
  }

  async commit(commit: Commit): Promise<CommitReply> {
    if (!this.tables.apply(commit)) return { kind: 'conflict' };
    const now = this.readClock();
    const { claim, stamp } = commit;
    const claimed = claim && claimedWithin(this.tables.claim(claim, stamp, now), claim.payloadLimit);
    for (const queue of commit.notify) for (const listener of this.#listeners) listener(queue);
    return { kind: 'committed', now, claimed };
  }

  async getJobs(ids: readonly string[], payloadLimit: number): Promise<StoredJob[]> {
    return this.tables.getJobs(ids, payloadLimit);
  }

  async scanJobs(scan: JobScan): Promise<StoredJob[]> {
    return this.tables.scanJobs(scan);
  }

  async firstBlocked(queue: string, lines: readonly Line[]): Promise<StoredJob[]> {
    return this.tables.firstBlocked(queue, lines);
  }

  async countJobs(queue: string): Promise<JobCounts> {
    return this.tables.countJobs(queue, this.readClock());
  }

  async trimJobs(trim: Trim): Promise<number> {
    return this.tables.trimJobs(trim);
  }

  async listQueues(): Promise<string[]> {
    return this.tables.listQueues();
  }

  async listKinds(): Promise<string[]> {
    return this.tables.listKinds();
  }

  async getRecords(kind: string, keys: readonly string[]): Promise<StoredRecord[]> {
    return this.tables.getRecords(kind, keys);
  }

  async scanRecords(scan: RecordScan): Promise<StoredRecord[]> {
    return this.tables.scanRecords(scan);
  }

  watch(listener: (queue?: string) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** There is no connection to end, and the jobs stay for the other queues that share the store. */
  async close(): Promise<void> {}

  protected readClock(): number {
    return Date.now();
  }
}
