import { QueueError } from '../errors.js';
import type { NewJob, Settlement } from './driver.js';
import {
  DEFAULT_TTR_MS,
  encodeData,
  type JobState,
  leaseMarginMs,
  lenient,
  parseSpec,
  parseState,
  withError,
} from './job-data.js';
import type { DeleteJob, FinishedStatus, InsertJob, JobStatus, StoredJob, UpdateJob } from './store.js';

/** A step of priority outweighs any `seq`. With 2,001 priorities, ranks stay within safe integers. */
const PRIORITY_STEP = 2 ** 42;
/** A job that was alone at this many crashes is failed. */
const MAX_SOLO_STRIKES = 3;

/** Starts the hold of a job that waits for a handler. The job's name follows. */
export const HANDLER_HOLD = 'handler:';

/** Which finished jobs are kept at all. */
export type Kept = Readonly<Record<FinishedStatus, boolean>>;

export function priorityOf(job: StoredJob): number {
  return Math.ceil(-job.rank / PRIORITY_STEP) + 0;
}

export function isFinished(status: JobStatus): status is FinishedStatus {
  return status === 'done' || status === 'failed' || status === 'cancelled';
}

/** A job's state, or an empty one if it is damaged. */
export function stateOf(job: StoredJob): JobState {
  return lenient(parseState, job.state);
}

export function insert(job: NewJob, now: number): InsertJob {
  const at = Math.max(now, job.runAt ?? now + job.delayMs);
  return {
    op: 'insert',
    id: job.id,
    queue: job.queue,
    name: job.name,
    spec: job.spec,
    payload: job.payload,
    status: at > now ? 'delayed' : 'waiting',
    hold: '',
    rankOffset: 0 - job.priority * PRIORITY_STEP,
    at,
    state: '',
  };
}

/** Moves a job to a status that has no lease. It keeps its rank, and so its place among waiting jobs. */
export function move(job: StoredJob, status: JobStatus, at: number, state: string, hold = ''): UpdateJob {
  return { op: 'update', job, status, hold, rank: job.rank, at, lease: '', state };
}

/** Replaces the state of a job and nothing else. */
export function restate(job: StoredJob, state: JobState): UpdateJob {
  return { ...move(job, job.status, job.at, encodeData(state), job.hold), lease: job.lease };
}

export function finish(
  job: StoredJob,
  status: FinishedStatus,
  state: JobState,
  now: number,
  kept: Kept,
): UpdateJob | DeleteJob {
  return kept[status] ? move(job, status, now, afterRun(job, state)) : { op: 'delete', job };
}

export function settle(
  job: StoredJob,
  { outcome, state, delayMs }: Omit<Settlement, 'reservation'>,
  now: number,
  kept: Kept,
): UpdateJob | DeleteJob {
  if (outcome === 'done' || outcome === 'failed') return finish(job, outcome, state, now, kept);
  if (outcome === 'parked') {
    return move(job, 'blocked', now, encodeData({ ...state, parked: true }), HANDLER_HOLD + job.name);
  }
  const text = outcome === 'unstarted' ? job.state : afterRun(job, state);
  return move(job, delayMs > 0 ? 'delayed' : 'waiting', now + delayMs, text);
}

/** Gives a failed job a new set of attempts. Its error history stays. */
export function replay(job: StoredJob, now: number): UpdateJob {
  const { errors, meta } = stateOf(job);
  return move(job, 'waiting', now, encodeData({ errors, meta, replayed: true }));
}

/** When a reserved job may be taken from a worker that is still there. */
export function leaseEnd(job: StoredJob, defaultTtrMs = DEFAULT_TTR_MS): number {
  const ttrMs = lenient(parseSpec, job.spec).ttrMs ?? defaultTtrMs;
  return stateOf(job).leaseUntil ?? job.at + ttrMs + leaseMarginMs(ttrMs);
}

/** What becomes of a job whose worker is gone or overdue. It uses no attempt. */
export function afterCrash(state: JobState, now: number): { state: JobState; failure?: QueueError } {
  const crashes = (state.crashes ?? 0) + 1;
  const strikes = (state.strikes ?? 0) + 1;
  const soloStrikes = state.alone ? (state.soloStrikes ?? 0) + 1 : state.soloStrikes;
  const crashed = { ...state, crashes, strikes, soloStrikes };
  if (soloStrikes !== MAX_SOLO_STRIKES) return { state: crashed };
  const failure = new QueueError(
    'WORKER_CRASHED',
    `The job's worker crashed or hung ${strikes} times while it ran, ${soloStrikes} of them with no other job in the process.`,
  );
  return { state: { ...crashed, errors: withError(state, failure, now) }, failure };
}

/** The state to store when a job leaves its status: what held only for the present run is dropped. */
function afterRun(job: StoredJob, state: JobState): string {
  if (job.status !== 'reserved') return encodeData(state);
  return encodeData({
    ...state,
    startedAt: job.at,
    alone: undefined,
    parked: undefined,
    leaseUntil: undefined,
  });
}
