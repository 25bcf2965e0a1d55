import {
  type Claim,
  type Claimed,
  CONTROL_KIND,
  type DeleteJob,
  type DropRecord,
  type InsertJob,
  type JobBody,
  type JobCounts,
  type JobHead,
  type JobScan,
  type Line,
  PROMOTE_LIMIT,
  type PutRecord,
  type RecordScan,
  type StoredJob,
  type StoredRecord,
  type Trim,
  type UpdateJob,
} from '../../src/store/store.js';
import { QueueIndex, RecordIndex } from './indexes.js';

type Guarded<Change> = Omit<Change, 'job'> & { readonly job: Pick<StoredJob, 'id' | 'version'> };

/** A write, with no more of a changed job than its guard needs. */
export type TableWrite = InsertJob | Guarded<UpdateJob> | Guarded<DeleteJob> | PutRecord | DropRecord;

/** All that tables hold at one moment. */
export interface Contents {
  readonly lastSeq: number;
  readonly jobs: readonly StoredJob[];
  readonly records: readonly StoredRecord[];
}

/** The bytes of heap that a job or record takes besides its texts, with its share of the indexes. */
const OVERHEAD = 350;
const NO_JOBS = new QueueIndex();

/**
 * The jobs and records of a store. Synchronous and given its time, so the same calls always give the
 * same results. File journals are replayed through it: a change in what it does is a new file format.
 */
export class Tables {
  readonly #jobs = new Map<string, StoredJob>();
  readonly #queues = new Map<string, QueueIndex>();
  readonly #records = new Map<string, RecordIndex>();
  #lastSeq: number;
  #weight = 0;

  constructor(lastSeq = 0) {
    this.#lastSeq = lastSeq;
  }

  /** About how many bytes of heap the tables take. */
  get weight(): number {
    return this.#weight;
  }

  /** Whether every guard holds. */
  allows(writes: readonly TableWrite[]): boolean {
    return writes.every((write) => this.#guardHolds(write));
  }

  /** Applies all of the writes and returns true, or none if a guard fails. */
  apply({ writes, stamp }: { writes: readonly TableWrite[]; stamp: number }): boolean {
    if (!this.allows(writes)) return false;
    for (const write of writes) this.#write(write, stamp);
    return true;
  }

  /** False only if the claim would change nothing. */
  wouldClaim({ sources }: Pick<Claim, 'sources'>, now: number): boolean {
    return sources.some(({ queue, limit }) => {
      const index = this.#index(queue);
      return (limit > 0 && index.size('waiting') > 0) || (index.nextDueAt ?? Infinity) <= now;
    });
  }

  /** Makes the claim, and gives its jobs with their payloads. */
  claim(claim: Omit<Claim, 'payloadLimit'>, stamp: number, now: number): Claimed {
    const jobs: StoredJob[] = [];
    let nextDueAt: number | undefined;
    for (const { queue, controlVersion, limit } of claim.sources) {
      if (jobs.length === claim.limit) break;
      if (this.#recordVersion(CONTROL_KIND, queue) !== controlVersion)
        return { jobs, stale: true, nextDueAt };
      const index = this.#index(queue);
      for (const job of index.shift('delayed', PROMOTE_LIMIT, now + 1)) {
        this.#place(index, assemble(job, job.seq, { ...job, status: 'waiting' }, stamp));
      }
      for (const job of index.shift('waiting', Math.min(limit, claim.limit - jobs.length))) {
        const { rank, state } = job;
        const head: JobHead = { status: 'reserved', hold: '', rank, at: now, lease: claim.lease, state };
        jobs.push(this.#place(index, assemble(job, job.seq, head, stamp)));
      }
      const dueAt = index.nextDueAt;
      if (dueAt !== undefined) nextDueAt = Math.min(dueAt, nextDueAt ?? dueAt);
    }
    return { jobs, stale: false, nextDueAt };
  }

  getJobs(ids: readonly string[], payloadLimit: number): StoredJob[] {
    return ids.flatMap((id) => this.#jobs.get(id) ?? []).map((job) => withinLimit(job, payloadLimit));
  }

  scanJobs(scan: JobScan): StoredJob[] {
    return this.getJobs(this.#index(scan.queue).scan(scan), scan.payloadLimit);
  }

  firstBlocked(queue: string, lines: readonly Line[]): StoredJob[] {
    const index = this.#index(queue);
    return lines.flatMap((line) => index.firstBlocked(line)).map((job) => withinLimit(job, 0));
  }

  countJobs(queue: string, now: number): JobCounts {
    return this.#index(queue).count(now);
  }

  wouldTrim({ queue, status, before, keep }: Trim): boolean {
    const index = this.#index(queue);
    return index.size(status) > keep && (index.first(status)?.at ?? Infinity) < before;
  }

  trimJobs({ queue, status, before, keep, limit }: Trim): number {
    const index = this.#index(queue);
    const doomed = index.shift(status, Math.min(limit, index.size(status) - keep), before);
    for (const job of doomed) this.#forget(index, job);
    return doomed.length;
  }

  listQueues(): string[] {
    return [...this.#queues.keys()];
  }

  listKinds(): string[] {
    return [...this.#records.keys()];
  }

  getRecords(kind: string, keys: readonly string[]): StoredRecord[] {
    return keys.flatMap((key) => this.#records.get(kind)?.get(key) ?? []);
  }

  scanRecords(scan: RecordScan): StoredRecord[] {
    return this.#records.get(scan.kind)?.scan(scan) ?? [];
  }

  /** Later changes do not reach the copy: jobs and records are replaced, never altered. */
  contents(): Contents {
    const records = [...this.#records.values()].flatMap((index) => index.all());
    return { lastSeq: this.#lastSeq, jobs: [...this.#jobs.values()], records };
  }

  /** Takes back a part of earlier `contents`. */
  restore(jobs: readonly StoredJob[], records: readonly StoredRecord[]): void {
    for (const job of jobs) this.#add(job);
    for (const record of records) this.#addRecord(record);
  }

  #guardHolds(write: TableWrite): boolean {
    if (write.op === 'insert') return !this.#jobs.has(write.id);
    if (write.op === 'put' || write.op === 'drop') {
      return this.#recordVersion(write.kind, write.key) === write.version;
    }
    return this.#jobs.get(write.job.id)?.version === write.job.version;
  }

  #write(write: TableWrite, stamp: number): void {
    if (write.op === 'insert') {
      const seq = ++this.#lastSeq;
      const { status, hold, at, state } = write;
      const head: JobHead = { status, hold, rank: seq + write.rankOffset, at, lease: '', state };
      this.#add(assemble(write, seq, head, 0));
    } else if (write.op === 'put' || write.op === 'drop') {
      const { kind, key } = write;
      const old = this.#records.get(kind)?.remove(key);
      if (old) this.#weight -= weightOfRecord(old);
      if (write.op === 'put')
        this.#addRecord({ kind, key, at: write.at, value: write.value, version: stamp });
    } else {
      const job = this.#jobs.get(write.job.id) as StoredJob;
      const index = this.#index(job.queue);
      index.leaveLine(job);
      if (write.op === 'delete') {
        this.#forget(index, job);
      } else {
        this.#weight += write.state.length - job.state.length;
        this.#place(index, assemble(job, job.seq, write, stamp));
      }
    }
  }

  #add(job: StoredJob): void {
    const index = this.#queues.get(job.queue) ?? new QueueIndex();
    if (index.isEmpty) this.#queues.set(job.queue, index);
    index.enrol(job);
    this.#place(index, job);
    this.#weight += weightOfJob(job);
  }

  #place(index: QueueIndex, job: StoredJob): StoredJob {
    this.#jobs.set(job.id, job);
    index.joinLine(job);
    return job;
  }

  #forget(index: QueueIndex, job: StoredJob): void {
    this.#jobs.delete(job.id);
    index.strike(job);
    if (index.isEmpty) this.#queues.delete(job.queue);
    this.#weight -= weightOfJob(job);
  }

  #addRecord(record: StoredRecord): void {
    const index = this.#records.get(record.kind) ?? new RecordIndex();
    this.#records.set(record.kind, index);
    index.add(record);
    this.#weight += weightOfRecord(record);
  }

  #recordVersion(kind: string, key: string): number {
    return this.#records.get(kind)?.get(key)?.version ?? 0;
  }

  #index(queue: string): QueueIndex {
    return this.#queues.get(queue) ?? NO_JOBS;
  }
}

export function weightOfJob({ spec, state, payload }: Pick<StoredJob, 'spec' | 'state' | 'payload'>): number {
  return OVERHEAD + spec.length + state.length + (payload as string).length;
}

export function weightOfRecord({ key, value }: StoredRecord): number {
  return OVERHEAD + key.length + value.length;
}

/** Leaves out the payloads that are over the limit. */
export function claimedWithin(claimed: Claimed, payloadLimit: number): Claimed {
  return { ...claimed, jobs: claimed.jobs.map((job) => withinLimit(job, payloadLimit)) };
}

function withinLimit(job: StoredJob, payloadLimit: number): StoredJob {
  return (job.payload as string).length > payloadLimit ? { ...job, payload: undefined } : job;
}

function assemble(
  { id, queue, name, spec, payload }: JobBody & Pick<StoredJob, 'payload'>,
  seq: number,
  { status, hold, rank, at, lease, state }: JobHead,
  version: number,
): StoredJob {
  return { id, seq, queue, name, spec, payload, status, hold, rank, at, lease, state, version };
}
