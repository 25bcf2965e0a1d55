import { QueueError } from '../errors.js';
import type { JobName, Meta, PayloadOf, ResultOf } from '../queue/job-map.js';
import type { JobLog } from '../queue/logger.js';
import type { Duration } from '../values/duration.js';

/** A job as its handler sees it. Its methods may be taken off it: `({ payload, progress }) => …`. */
export interface Job<Payload = unknown, Result = unknown, Name extends string = string> {
  readonly id: string;
  readonly name: Name;
  readonly queue: string;
  readonly payload: Payload;
  /** From 1. Only a failure raises it; a crash, a shutdown or a snooze does not. */
  readonly attempt: number;
  readonly meta: Readonly<Meta>;
  readonly group: string | undefined;
  readonly tags: readonly string[];
  /** Aborts when the job runs past its `ttr`, is cancelled, passes to another worker or is handed back by `stop`. */
  readonly signal: AbortSignal;
  readonly log: JobLog;
  /** Stores any value as the job's progress. Quick calls are merged, and there is no need to await them. */
  readonly progress: (value: unknown) => Promise<void>;
  /** Stores these keys in the job's `meta`, for later attempts too. */
  readonly update: (changes: { meta: Meta }) => Promise<void>;
  /** Gives this attempt that much more time to run. */
  readonly extend: (duration: Duration) => Promise<void>;
  /**
   * Marks the job done now, or with `tx` when that transaction commits. Throws a `LeaseLostError`
   * if this worker no longer holds it. What the handler then returns is not used.
   */
  readonly complete: (...args: CompleteArguments<Result, [options?: { tx?: unknown }]>) => Promise<void>;
  /** Marks the job done inside a synchronous better-sqlite3 transaction. */
  readonly completeSync: (result: Result, options: { tx: unknown }) => void;
  /** `throw job.snooze('1m')` runs the job again later, and uses no attempt. */
  readonly snooze: (duration: Duration) => Error;
}

/** A result, which may be left out when it may be `undefined`, and further arguments. */
export type CompleteArguments<Result, Rest extends unknown[] = []> =
  [result: Result, ...Rest] | (undefined extends Result ? [] : never);

/** The job that the handler of a name gets. */
export type JobOf<Jobs, Name extends JobName<Jobs>> = Job<PayloadOf<Jobs, Name>, ResultOf<Jobs, Name>, Name>;

/** What exec middleware get: the job, whose `payload` they may replace. Checking `name` narrows it. */
export type ExecContext<Jobs> = {
  [Name in JobName<Jobs>]: Omit<JobOf<Jobs, Name>, 'payload'> & { payload: PayloadOf<Jobs, Name> };
}[JobName<Jobs>];

/** What `job.snooze` gives to be thrown. */
export class Snooze extends QueueError {
  override name = 'Snooze';
  readonly delayMs: number;

  constructor(delayMs: number) {
    super('JOB_SNOOZED', `The job asked to run again in ${delayMs} ms.`, { retryable: true });
    this.delayMs = delayMs;
  }
}
