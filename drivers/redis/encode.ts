import {
  type Claim,
  type Commit,
  type DeleteJob,
  type DropRecord,
  type InsertJob,
  JOB_STATUSES,
  type JobStatus,
  type PutRecord,
  type UpdateJob,
} from '../../src/store/store.js';
import { MAX_INLINE_PAYLOAD, MAX_RUN_CHARS, MAX_RUN_JOBS } from './layout.js';

// Lists travel flat, one tuple after another: Lua takes longer to parse an object than to store a job.

/** New jobs that are stored as one run. */
type NewRun = readonly [
  count: number,
  queue: string,
  status: number,
  hold: string,
  rankOffset: number,
  at: number,
  states: string,
  hasLarge: boolean,
];

/** Jobs with consecutive `seq` and one version that get the same head, or without a status are deleted. */
type Span = readonly [
  queue: string,
  seq: number,
  count: number,
  version: number,
  lastId: string,
  status: number | false,
  hold: string,
  rank: number,
  at: number,
  lease: string,
  states: string,
];

/** A put with the text to store, or a drop. */
type RecordWrite = readonly [
  kind: string,
  key: string,
  version: number,
  at: number | false,
  text: string | false,
];

type Flat<Tuple extends readonly unknown[]> = Tuple[number][];

/** A commit as its script reads it. Empty lists are left out, and so is the sequence if all are. */
interface CommitRequest extends Omit<Commit, 'writes' | 'sequence'> {
  readonly sequence: number | undefined;
  readonly channel: string;
  readonly inserts: Flat<NewRun> | undefined;
  readonly spans: Flat<Span> | undefined;
  readonly records: Flat<RecordWrite> | undefined;
  /** It adds more jobs than it takes from workers, so a full Redis should refuse it. */
  readonly grows: boolean;
}

interface AppendRequest
  extends Pick<CommitRequest, 'caller' | 'sequence' | 'notify' | 'channel' | 'records'> {
  readonly queue: string;
}

/** A script to run. `texts` are further arguments, which carry the bulk of new jobs past the JSON parser. */
export interface EncodedCommit {
  readonly script: 'commitBuffer' | 'appendBuffer';
  readonly request: CommitRequest | AppendRequest;
  readonly texts: readonly string[];
  readonly addsJobs: boolean;
}

type Change = UpdateJob | DeleteJob;

export function statusNumber(status: JobStatus): number {
  return JOB_STATUSES.indexOf(status);
}

/** JSON has no `Infinity`. */
export function finite(number: number): number {
  return Math.max(Number.MIN_SAFE_INTEGER, Math.min(number, Number.MAX_SAFE_INTEGER));
}

export function encodeCommit(commit: Commit, channel: string): EncodedCommit {
  const inserts: InsertJob[] = [];
  const changes: Change[] = [];
  const recordWrites: Flat<RecordWrite> = [];
  let settled = 0;
  for (const write of commit.writes) {
    if (write.op === 'insert') inserts.push(write);
    else if (write.op === 'update' || write.op === 'delete') {
      changes.push(write);
      if (write.job.status === 'reserved') settled++;
    } else recordWrites.push(...recordWriteOf(write, commit.stamp));
  }
  const { caller, sequence, notify } = commit;
  const records = recordWrites.length > 0 ? recordWrites : undefined;
  const job = inserts.length === 1 && changes.length === 0 && !commit.claim ? inserts[0] : undefined;
  if (job && !isLarge(job)) {
    const request = { caller, sequence, notify, channel, queue: job.queue, records };
    const texts = [JSON.stringify(newRunOf(job, 1, false)), job.id + rowOf(job)];
    return { script: 'appendBuffer', request, texts, addsJobs: true };
  }
  const texts: string[] = [];
  const request: CommitRequest = {
    stamp: commit.stamp,
    caller,
    sequence: commit.writes.length > 0 ? sequence : undefined,
    notify,
    channel,
    inserts: inserts.length > 0 ? runsOf(inserts, texts) : undefined,
    spans: changes.length > 0 ? spansOf(changes) : undefined,
    records,
    claim: commit.claim && withFiniteLimit(commit.claim),
    grows: inserts.length > settled,
  };
  return { script: 'commitBuffer', request, texts, addsJobs: inserts.length > 0 };
}

function recordWriteOf(write: PutRecord | DropRecord, stamp: number): RecordWrite {
  const { kind, key, version } = write;
  if (write.op === 'drop') return [kind, key, version, false, false];
  return [kind, key, version, write.at, `${stamp} ${write.at} ${write.value}`];
}

function withFiniteLimit(claim: Claim): Claim {
  return { ...claim, payloadLimit: finite(claim.payloadLimit) };
}

function isLarge(job: InsertJob): boolean {
  return job.payload.length > MAX_INLINE_PAYLOAD;
}

/** Only NUL cannot occur in a spec or payload. It ends the row, so the spec is told by its length. */
function rowOf(job: InsertJob): string {
  return `${job.at}\n${job.name}\n${job.spec.length}\n${job.spec}${isLarge(job) ? '' : job.payload}\0`;
}

/** Where `at` does not decide the order, it stays in the job's row, and jobs of different times share a run. */
function runTimeOf({ status, at }: InsertJob): number {
  return status === 'waiting' || status === 'blocked' ? 0 : at;
}

function newRunOf(first: InsertJob, count: number, hasLarge: boolean): NewRun {
  const { queue, status, hold, rankOffset, state } = first;
  return [count, queue, statusNumber(status), hold, rankOffset, runTimeOf(first), state, hasLarge];
}

function runsOf(jobs: readonly InsertJob[], texts: string[]): Flat<NewRun> {
  const runs: Flat<NewRun> = [];
  const large: string[] = [];
  for (let next = 0; next < jobs.length; ) {
    const first = jobs[next] as InsertJob;
    const [start, largeBefore] = [next, large.length];
    let ids = '';
    let rows = '';
    for (; next < jobs.length && next - start < MAX_RUN_JOBS && rows.length < MAX_RUN_CHARS; next++) {
      const job = jobs[next] as InsertJob;
      if (!sharesRun(first, job)) break;
      if (isLarge(job)) large.push(job.id, job.payload);
      ids += job.id;
      rows += rowOf(job);
    }
    texts.push(ids + rows);
    runs.push(...newRunOf(first, next - start, large.length > largeBefore));
  }
  for (const text of large) texts.push(text);
  return runs;
}

function sharesRun(a: InsertJob, b: InsertJob): boolean {
  return (
    a.queue === b.queue &&
    a.status === b.status &&
    a.hold === b.hold &&
    a.rankOffset === b.rankOffset &&
    a.state === b.state &&
    runTimeOf(a) === runTimeOf(b)
  );
}

function spansOf(changes: Change[]): Flat<Span> {
  changes.sort((a, b) => a.job.seq - b.job.seq);
  const spans: Flat<Span> = [];
  for (let next = 0; next < changes.length; ) {
    const start = next;
    let last = changes[next++] as Change;
    for (let chars = stateLength(last); next < changes.length; next++) {
      const change = changes[next] as Change;
      chars += stateLength(change);
      if (chars > MAX_RUN_CHARS || !follows(last, change)) break;
      last = change;
    }
    spans.push(...spanOf(changes.slice(start, next)));
  }
  return spans;
}

function stateLength(change: Change): number {
  return change.op === 'update' ? change.state.length : 0;
}

function follows(a: Change, b: Change): boolean {
  if (b.job.seq !== a.job.seq + 1 || b.job.version !== a.job.version || b.job.queue !== a.job.queue)
    return false;
  if (a.op === 'delete' || b.op === 'delete') return a.op === b.op;
  return (
    b.rank === a.rank + 1 &&
    b.status === a.status &&
    b.hold === a.hold &&
    b.at === a.at &&
    b.lease === a.lease
  );
}

function spanOf(changes: readonly Change[]): Span {
  const first = changes[0] as Change;
  const { queue, seq, version } = first.job;
  const count = changes.length;
  const lastId = version === 0 ? (changes.at(-1) as Change).job.id : '';
  if (first.op === 'delete') return [queue, seq, count, version, lastId, false, '', 0, 0, '', ''];
  const { hold, rank, at, lease, state } = first;
  const updates = changes as readonly UpdateJob[];
  const isShared = updates.every((update) => update.state === state);
  const states = isShared ? state : `${updates.map((update) => update.state).join('\0')}\0`;
  return [queue, seq, count, version, lastId, statusNumber(first.status), hold, rank, at, lease, states];
}
