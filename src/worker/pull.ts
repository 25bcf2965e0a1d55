import type { JobName, ResultOf } from '../queue/job-map.js';
import { checkKeys } from '../values/checks.js';
import { type Duration, parseDuration } from '../values/duration.js';
import type { Execution } from './execution.js';
import type { Station, Stations } from './handlers.js';
import { type CompleteArguments, type Job, type JobOf, Snooze } from './job.js';

/** The ways to end a job that was taken by `reserve`. Each resolves once that is stored, or throws a `LeaseLostError`. */
export interface ReservedJobEndings<Result> {
  complete(...result: CompleteArguments<Result>): Promise<void>;
  /** Gives the job back, and uses no attempt. */
  release(options?: { delay?: Duration | undefined }): Promise<void>;
  /** Fails this attempt, as a handler does by throwing. */
  fail(error: unknown): Promise<void>;
}

/** A job taken by `reserve`. If it is not ended within its `ttr`, the attempt fails. Checking `name` narrows it. */
export type ReservedJob<Jobs> = {
  [Name in JobName<Jobs>]: Omit<
    JobOf<Jobs, Name>,
    'complete' | 'completeSync' | 'snooze' | 'sleep' | 'waitForSignal'
  > &
    ReservedJobEndings<ResultOf<Jobs, Name>>;
}[JobName<Jobs>];

/** The options of `reserve`. */
export interface ReserveOptions {
  /** How long to wait for a job. Default: not at all. */
  wait?: Duration | undefined;
  /** Queues of the namespace, in order of preference. Default: this queue. */
  queues?: readonly string[] | undefined;
  /** Aborting it ends the wait. */
  signal?: AbortSignal | undefined;
}

/** One handler for every name, which passes the job to the caller of `reserve` and waits for their word. */
export function pullStations(deliver: (job: unknown) => void): Stations {
  const handle = (job: Job, execution: Execution): Promise<unknown> =>
    new Promise((resolve, reject) => {
      execution.signal.addEventListener('abort', () => reject(execution.signal.reason));
      const fail = (error: unknown): Promise<void> =>
        execution.endBy(() => {
          execution.fail(error);
          reject(error);
        });
      const endings: ReservedJobEndings<unknown> = {
        complete: (result?: unknown) => {
          resolve(result);
          return execution.complete(result);
        },
        release: async (options = {}) => {
          checkKeys('job.release', options, ['delay']);
          return fail(new Snooze(parseDuration('delay', options.delay ?? '0s')));
        },
        fail,
      };
      const { id, name, queue, payload, attempt, group, tags, signal, log, progress, update, extend } = job;
      const { scheduledAt, scheduleId, workflowId, step } = job;
      // biome-ignore format: compact
      deliver({
        id, name, queue, payload, attempt, group, tags, signal, log, progress, update, extend, ...endings,
        scheduledAt, scheduleId, workflowId, step,
        get meta() { return job.meta; },
        get parentResults() { return job.parentResults; },
      });
    });
  const station: Station = { handle, limit: Infinity, running: 0, hasBacklog: false };
  return { capacity: 1, get: () => station };
}
