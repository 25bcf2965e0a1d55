import { BTreeEx as BTree } from 'sorted-btree/extended/index.js';
import {
  GROUP_HOLD,
  JOB_STATUSES,
  type JobCounts,
  type JobScan,
  type JobStatus,
  type Line,
  noJobs,
  placeOf,
  type RecordScan,
  type StoredJob,
  type StoredRecord,
} from '../../src/store/store.js';

type JobPosition = Pick<StoredJob, 'status' | 'hold' | 'rank' | 'at' | 'seq'>;
type RecordPosition = Pick<StoredRecord, 'at' | 'key'>;
/** A job is its own key, which saves an object for each move. */
type JobTree = BTree<JobPosition, StoredJob>;

/** Sorts just after every hold that starts with `GROUP_HOLD`. */
const PAST_GROUPS = GROUP_HOLD.replace(':', ';');

/** One queue's jobs: a line for each status, and all ids by `seq`. */
export class QueueIndex {
  readonly #ids = new BTree<number, string>(undefined, (a, b) => a - b);
  readonly #lines = Object.fromEntries(
    JOB_STATUSES.map((status) => [status, new BTree(undefined, compareJobs)]),
  ) as Record<JobStatus, JobTree>;

  get isEmpty(): boolean {
    return this.#ids.isEmpty;
  }

  get nextDueAt(): number | undefined {
    return this.first('delayed')?.at;
  }

  size(status: JobStatus): number {
    return this.#lines[status].size;
  }

  first(status: JobStatus): JobPosition | undefined {
    return this.#lines[status].minKey();
  }

  enrol(job: StoredJob): void {
    this.#ids.set(job.seq, job.id);
  }

  strike(job: StoredJob): void {
    this.#ids.delete(job.seq);
  }

  joinLine(job: StoredJob): void {
    this.#lines[job.status].set(job, job);
  }

  leaveLine(job: StoredJob): void {
    this.#lines[job.status].delete(job);
  }

  /** Takes out of a line its leading jobs whose `at` is below `before`, `limit` at most. */
  shift(status: JobStatus, limit: number, before = Infinity): StoredJob[] {
    const line = this.#lines[status];
    const jobs = take(line.values(), limit, (job) => job.at < before);
    if (jobs[0]) line.deleteRange(jobs[0], jobs.at(-1) as StoredJob, true);
    return jobs;
  }

  /** The ids of a page. */
  scan({ status, after, descending, limit }: JobScan): string[] {
    if (!status) return take(past(this.#ids, after?.seq, descending), limit);
    const position = after && {
      status,
      hold: after.hold,
      rank: after.place,
      at: after.place,
      seq: after.seq,
    };
    return take(past(this.#lines[status], position, descending), limit).map(({ id }) => id);
  }

  firstBlocked({ hold, limit }: Line): StoredJob[] {
    return take(past(this.#lines.blocked, startOf(hold), false), limit, (job) => job.hold === hold);
  }

  count(now: number): JobCounts {
    const counts = noJobs();
    for (const status of JOB_STATUSES) counts[status] = this.size(status);
    const first = this.first('delayed');
    if (first) counts.due = this.#lines.delayed.forRange(first, { ...first, at: now, seq: Infinity }, true);
    counts.grouped = this.#lines.blocked.forRange(startOf(GROUP_HOLD), startOf(PAST_GROUPS), false);
    return counts;
  }
}

/** One kind's records, by key and by `at`. */
export class RecordIndex {
  readonly #byKey = new Map<string, StoredRecord>();
  readonly #ordered = new BTree<RecordPosition, StoredRecord>(undefined, compareRecords);

  get(key: string): StoredRecord | undefined {
    return this.#byKey.get(key);
  }

  all(): StoredRecord[] {
    return [...this.#byKey.values()];
  }

  scan({ after, limit }: RecordScan): StoredRecord[] {
    return take(past(this.#ordered, after, false), limit);
  }

  add(record: StoredRecord): void {
    this.#byKey.set(record.key, record);
    this.#ordered.set(record, record);
  }

  remove(key: string): StoredRecord | undefined {
    const record = this.#byKey.get(key);
    if (record) this.#ordered.delete(record);
    this.#byKey.delete(key);
    return record;
  }
}

function startOf(hold: string): JobPosition {
  return { status: 'blocked', hold, rank: Number.MIN_SAFE_INTEGER, at: 0, seq: 0 };
}

function compareText(a: string, b: string): number {
  return a === b ? 0 : a < b ? -1 : 1;
}

function compareJobs(a: JobPosition, b: JobPosition): number {
  return compareText(a.hold, b.hold) || placeOf(a) - placeOf(b) || a.seq - b.seq;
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
