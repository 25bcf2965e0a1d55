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
  /** For a job that a schedule made: the time of its tick, however late it runs. */
  readonly scheduledAt: Date | undefined;
  readonly scheduleId: string | undefined;
  /** For a step of a workflow: the id of its run. */
  readonly workflowId: string | undefined;
  /** The results of all jobs before it in its chains, in order; for a callback, those of its batch's members. */
  readonly parentResults: readonly unknown[];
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
  /** Runs the work and stores its result. When the handler runs again, this gives that result in its place. */
  readonly step: <Value>(name: string, work: () => Value) => Promise<Awaited<Value>>;
  /** Frees the worker's slot for this long. The handler then runs again from its start, and passes this call. */
  readonly sleep: (name: string, duration: Duration) => Promise<void>;
  /**
   * Gives the data of `queue.signal(id, name, data)`, whenever that was sent, and until then waits
   * like `sleep`. Past the timeout it throws a `QueueError` with the code `SIGNAL_TIMEOUT`.
   */
  readonly waitForSignal: <Data = unknown>(
    name: string,
    options?: { timeout?: Duration | undefined },
  ) => Promise<Data>;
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

/** What a step of a graph returns when its `when` says no. */
export const SKIPPED: unique symbol = Symbol.for('jobmap.skipped');

/** What `job.snooze` gives to be thrown. */
export class Snooze extends QueueError {
  override name = 'Snooze';
  readonly delayMs: number;

  constructor(delayMs: number) {
    super('JOB_SNOOZED', `The job asked to run again in ${delayMs} ms.`, { retryable: true });
    this.delayMs = delayMs;
  }
}
