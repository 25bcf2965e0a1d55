import { BTreeEx as BTree } from 'sorted-btree/extended/index.js';
import {
  type Changes,
  type Claim,
  type Claimed,
  CONTROL_KIND,
  cursorOf,
  GROUP_HOLD,
  type Line as HeldLine,
  JOB_STATUSES,
  type JobBody,
  type JobCounts,
  type JobCursor,
  type JobHead,
  type JobScan,
  type JobStatus,
  noJobs,
  PROMOTE_LIMIT,
  type RecordScan,
  type StoredJob,
  type StoredRecord,
  type Trim,
  type Write,
} from '../../src/store/store.js';

type Line = BTree<JobCursor, StoredJob>;
type QueueLines = Record<JobStatus, Line> & { readonly bySeq: BTree<number, StoredJob> };
type RecordPosition = Pick<StoredRecord, 'at' | 'key'>;
type RecordTable = { byKey: Map<string, StoredRecord>; ordered: BTree<RecordPosition, StoredRecord> };

/** The jobs and records of a store, with their indexes. Synchronous, and given its time. */
export class Tables {
  readonly #jobs = new Map<string, StoredJob>();
  readonly #queues = new Map<string, QueueLines>();
  readonly #records = new Map<string, RecordTable>();
  #lastSeq = 0;

  /** Applies all of the writes and returns true, or none if a guard fails. */
  apply({ writes, stamp }: Pick<Changes, 'writes' | 'stamp'>): boolean {
    if (!writes.every((write) => this.#guardHolds(write))) return false;
    for (const write of writes) this.#write(write, stamp);
    return true;
  }

  claim(claim: Claim, stamp: number, now: number): Claimed {
    const jobs: StoredJob[] = [];
    let nextDueAt: number | undefined;
    for (const { queue, controlVersion, limit } of claim.sources) {
      if (jobs.length === claim.limit) break;
      if (this.#recordVersion(CONTROL_KIND, queue) !== controlVersion)
        return { jobs, stale: true, nextDueAt };
      const lines = this.#lines(queue);
      for (const job of take(lines.delayed.values(), PROMOTE_LIMIT, (job) => job.at <= now)) {
        this.#move(job, { ...job, status: 'waiting' }, stamp);
      }
      for (const job of take(lines.waiting.values(), Math.min(limit, claim.limit - jobs.length))) {
        const { rank, state } = job;
        const head: JobHead = { status: 'reserved', hold: '', rank, at: now, lease: claim.lease, state };
        jobs.push(withinLimit(this.#move(job, head, stamp), claim.payloadLimit));
      }
      const dueAt = lines.delayed.minKey()?.place;
      if (dueAt !== undefined) nextDueAt = Math.min(dueAt, nextDueAt ?? dueAt);
    }
    return { jobs, stale: false, nextDueAt };
  }

  getJobs(ids: readonly string[], payloadLimit: number): StoredJob[] {
    return ids.flatMap((id) => this.#jobs.get(id) ?? []).map((job) => withinLimit(job, payloadLimit));
  }

  scanJobs({ queue, status, after, descending, limit, payloadLimit }: JobScan): StoredJob[] {
    const lines = this.#lines(queue);
    const jobs = status ? past(lines[status], after, descending) : past(lines.bySeq, after?.seq, descending);
    return take(jobs, limit).map((job) => withinLimit(job, payloadLimit));
  }

  firstBlocked(queue: string, lines: readonly HeldLine[]): StoredJob[] {
    const { blocked } = this.#lines(queue);
    return lines
      .flatMap(({ hold, limit }) =>
        take(past(blocked, startOf(hold), false), limit, (job) => job.hold === hold),
      )
      .map((job) => withinLimit(job, 0));
  }

  countJobs(queue: string, now: number): JobCounts {
    const lines = this.#lines(queue);
    const counts = noJobs();
    for (const status of JOB_STATUSES) counts[status] = lines[status].size;
    counts.due = take(lines.delayed.values(), Infinity, (job) => job.at <= now).length;
    counts.grouped = lines.blocked.forRange(startOf(GROUP_HOLD), startOf('group;'), false);
    return counts;
  }

  trimJobs({ queue, status, before, keep, limit }: Trim): number {
    const line = this.#lines(queue)[status];
    const doomed = take(line.values(), Math.min(limit, line.size - keep), (job) => job.at < before);
    for (const job of doomed) this.#remove(job.id);
    return doomed.length;
  }

  listQueues(): string[] {
    return [...this.#queues].filter(([, lines]) => lines.bySeq.size > 0).map(([queue]) => queue);
  }

  getRecords(kind: string, keys: readonly string[]): StoredRecord[] {
    return keys.flatMap((key) => this.#table(kind).byKey.get(key) ?? []);
  }

  scanRecords({ kind, after, limit }: RecordScan): StoredRecord[] {
    return take(past(this.#table(kind).ordered, after, false), limit);
  }

  #guardHolds(write: Write): boolean {
    if (write.op === 'insert') return !this.#jobs.has(write.id);
    if (write.op === 'put' || write.op === 'drop') {
      return this.#recordVersion(write.kind, write.key) === write.version;
    }
    return this.#jobs.get(write.job.id)?.version === write.job.version;
  }

  #write(write: Write, stamp: number): void {
    if (write.op === 'insert') {
      const seq = ++this.#lastSeq;
      const { status, hold, at, state } = write;
      const head: JobHead = { status, hold, rank: seq + write.rankOffset, at, lease: '', state };
      this.#add(assemble(write, seq, head, 0));
    } else if (write.op === 'update') {
      this.#move(this.#jobs.get(write.job.id) as StoredJob, write, stamp);
    } else if (write.op === 'delete') {
      this.#remove(write.job.id);
    } else {
      const { byKey, ordered } = this.#table(write.kind);
      const old = byKey.get(write.key);
      if (old) ordered.delete(old);
      byKey.delete(write.key);
      if (write.op === 'drop') return;
      const record = { kind: write.kind, key: write.key, at: write.at, value: write.value, version: stamp };
      byKey.set(record.key, record);
      ordered.set(record, record);
    }
  }

  #add(job: StoredJob): StoredJob {
    const lines = this.#lines(job.queue);
    this.#jobs.set(job.id, job);
    lines.bySeq.set(job.seq, job);
    lines[job.status].set(cursorOf(job), job);
    return job;
  }

  #move(job: StoredJob, head: JobHead, version: number): StoredJob {
    this.#lines(job.queue)[job.status].delete(cursorOf(job));
    return this.#add(assemble(job, job.seq, head, version));
  }

  #remove(id: string): void {
    const job = this.#jobs.get(id) as StoredJob;
    const lines = this.#lines(job.queue);
    this.#jobs.delete(id);
    lines.bySeq.delete(job.seq);
    lines[job.status].delete(cursorOf(job));
  }

  #recordVersion(kind: string, key: string): number {
    return this.#table(kind).byKey.get(key)?.version ?? 0;
  }

  #lines(queue: string): QueueLines {
    let lines = this.#queues.get(queue);
    if (!lines) {
      const byStatus = JOB_STATUSES.map((status) => [status, new BTree(undefined, compareJobs)]);
      lines = { ...Object.fromEntries(byStatus), bySeq: new BTree() } as QueueLines;
      this.#queues.set(queue, lines);
    }
    return lines;
  }

  #table(kind: string): RecordTable {
    let table = this.#records.get(kind);
    if (!table) {
      table = { byKey: new Map(), ordered: new BTree(undefined, compareRecords) };
      this.#records.set(kind, table);
    }
    return table;
  }
}

function assemble(
  { id, queue, name, spec, payload }: JobBody & Pick<StoredJob, 'payload'>,
  seq: number,
  { status, hold, rank, at, lease, state }: JobHead,
  version: number,
): StoredJob {
  return { id, seq, queue, name, spec, payload, status, hold, rank, at, lease, state, version };
}

function startOf(hold: string): JobCursor {
  return { hold, place: Number.MIN_SAFE_INTEGER, seq: 0, id: '' };
}

function withinLimit(job: StoredJob, payloadLimit: number): StoredJob {
  return (job.payload as string).length > payloadLimit ? { ...job, payload: undefined } : job;
}

function compareText(a: string, b: string): number {
  return a === b ? 0 : a < b ? -1 : 1;
}

function compareJobs(a: JobCursor, b: JobCursor): number {
  return compareText(a.hold, b.hold) || a.place - b.place || a.seq - b.seq;
}

function compareRecords(a: RecordPosition, b: RecordPosition): number {
  return a.at - b.at || compareText(a.key, b.key);
}

function* past<Key, Value>(
  tree: BTree<Key, Value>,
  after: Key | undefined,
  descending: boolean,
): Iterable<Value> {
  const first = descending ? tree.nextLowerKey(after) : tree.nextHigherKey(after);
  if (first === undefined) return;
  for (const [, value] of descending ? tree.entriesReversed(first) : tree.entries(first)) yield value;
}

/** The leading values that pass the test, `limit` at most. */
function take<Value>(values: Iterable<Value>, limit: number, test?: (value: Value) => boolean): Value[] {
  const taken: Value[] = [];
  for (const value of values) {
    if (taken.length >= limit || (test && !test(value))) break;
    taken.push(value);
  }
  return taken;
}
