import {
  type Claim,
  type Commit,
  type DeleteJob,
  type InsertJob,
  JOB_STATUSES,
  type JobStatus,
  type UpdateJob,
} from '../../src/store/store.js';
import { MAX_INLINE_PAYLOAD, MAX_RUN_CHARS, MAX_RUN_JOBS } from './layout.js';

/** New jobs that are stored as one run. */
interface NewRun {
  readonly queue: string;
  readonly count: number;
  readonly status: number;
  readonly hold: string;
  readonly rankOffset: number;
  readonly at: number;
  readonly states: string;
  readonly hasLarge: boolean;
}

/** Jobs with consecutive `seq` and one version that get the same head, or without one are deleted. */
interface Span {
  readonly queue: string;
  readonly seq: number;
  readonly count: number;
  readonly version: number;
  readonly lastId: string | undefined;
  readonly head: { status: number; hold: string; rank: number; at: number; lease: string } | undefined;
  readonly states: string | undefined;
}

interface RecordWrite {
  readonly kind: string;
  readonly key: string;
  readonly version: number;
  readonly at?: number;
  readonly value?: string;
}

/** A commit as its script reads it. Empty lists are left out, and so is the sequence if all are. */
interface CommitRequest extends Omit<Commit, 'writes' | 'sequence'> {
  readonly sequence: number | undefined;
  readonly channel: string;
  readonly inserts: readonly NewRun[] | undefined;
  readonly spans: readonly Span[] | undefined;
  readonly records: readonly RecordWrite[] | undefined;
  /** It adds more jobs than it takes from workers, so a full Redis should refuse it. */
  readonly grows: boolean;
}

interface AppendRequest extends Pick<Commit, 'caller' | 'sequence' | 'notify'> {
  readonly channel: string;
  readonly queue: string;
}

/** A script to run. `texts` are further arguments, which carry the bulk of new jobs past the JSON parser. */
export interface EncodedCommit {
  readonly script: 'commit' | 'append';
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
  const [first] = commit.writes;
  const isLoneAdd = commit.writes.length === 1 && first?.op === 'insert' && !commit.claim;
  return isLoneAdd && !isLarge(first) ? encodeAppend(commit, first, channel) : encodeWrites(commit, channel);
}

function encodeAppend({ caller, sequence, notify }: Commit, job: InsertJob, channel: string): EncodedCommit {
  const request = { caller, sequence, notify, channel, queue: job.queue };
  const texts = [JSON.stringify(newRunOf(job, 1, false)), job.id + rowOf(job)];
  return { script: 'append', request, texts, addsJobs: true };
}

function encodeWrites(commit: Commit, channel: string): EncodedCommit {
  const inserts: InsertJob[] = [];
  const changes: Change[] = [];
  const records: RecordWrite[] = [];
  let settled = 0;
  for (const write of commit.writes) {
    if (write.op === 'insert') inserts.push(write);
    else if (write.op === 'update' || write.op === 'delete') {
      changes.push(write);
      if (write.job.status === 'reserved') settled++;
    } else {
      const { kind, key, version } = write;
      records.push(
        write.op === 'put'
          ? { kind, key, version, at: write.at, value: write.value }
          : { kind, key, version },
      );
    }
  }
  const texts: string[] = [];
  const request: CommitRequest = {
    stamp: commit.stamp,
    caller: commit.caller,
    sequence: commit.writes.length > 0 ? commit.sequence : undefined,
    notify: commit.notify,
    channel,
    inserts: inserts.length > 0 ? runsOf(inserts, texts) : undefined,
    spans: changes.length > 0 ? spansOf(changes) : undefined,
    records: records.length > 0 ? records : undefined,
    claim: commit.claim && withFiniteLimit(commit.claim),
    grows: inserts.length > settled,
  };
  return { script: 'commit', request, texts, addsJobs: inserts.length > 0 };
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
  const { queue, status, hold, rankOffset, state: states } = first;
  return {
    queue,
    count,
    status: statusNumber(status),
    hold,
    rankOffset,
    at: runTimeOf(first),
    states,
    hasLarge,
  };
}

function runsOf(jobs: readonly InsertJob[], texts: string[]): NewRun[] {
  const runs: NewRun[] = [];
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
    runs.push(newRunOf(first, next - start, large.length > largeBefore));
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

function spansOf(changes: Change[]): Span[] {
  changes.sort((a, b) => a.job.seq - b.job.seq);
  const spans: Span[] = [];
  for (let next = 0; next < changes.length; ) {
    const start = next;
    let last = changes[next++] as Change;
    for (let chars = stateLength(last); next < changes.length; next++) {
      const change = changes[next] as Change;
      chars += stateLength(change);
      if (chars > MAX_RUN_CHARS || !follows(last, change)) break;
      last = change;
    }
    spans.push(spanOf(changes.slice(start, next)));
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
  const lastId = version === 0 ? changes.at(-1)?.job.id : undefined;
  if (first.op === 'delete')
    return { queue, seq, count, version, lastId, head: undefined, states: undefined };
  const { hold, rank, at, lease, state } = first;
  const updates = changes as readonly UpdateJob[];
  const isShared = updates.every((update) => update.state === state);
  const states = isShared ? state : `${updates.map((update) => update.state).join('\0')}\0`;
  const head = { status: statusNumber(first.status), hold, rank, at, lease };
  return { queue, seq, count, version, lastId, head, states };
}
