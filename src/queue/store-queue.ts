import { JobCancelledError, JobFailedError, JobNotFoundError, type QueueError } from '../errors.js';
import type { BackEnd } from '../store/back-end.js';
import { readControl, setPaused } from '../store/control.js';
import type { Engine } from '../store/engine.js';
import { reviveError } from '../store/job-data.js';
import { statusAt } from '../store/listing.js';
import { cancelJob, purgeJobs, removeJob, replayJob, replayJobs } from '../store/operations.js';
import type { JobStatus, StoredJob } from '../store/store.js';
import { StoreDriver } from '../store/store-driver.js';
import { checkKeys, checkSignal } from '../values/checks.js';
import { type Duration, parseDuration } from '../values/duration.js';
import { normalizeId } from '../values/id.js';
import { type Instant, parseInstant } from '../values/instant.js';
import { checkHealth, type Health } from './health.js';
import {
  FILTER_OPTIONS,
  type JobFilter,
  type JobPage,
  type ListOptions,
  PAGE_OPTIONS,
  type PageOptions,
  readFilter,
  readPage,
  readStatuses,
} from './job-filter.js';
import { describeJob, type JobInfo } from './job-info.js';
import type { JobName, PayloadField, PayloadOf, ResultOf, UntypedJobs } from './job-map.js';
import type { JobOptions } from './job-options.js';
import { type JobId, Queue } from './queue.js';
import type { Setup } from './queue-options.js';
import {
  readNamespace,
  readStoreSettings,
  STORE_QUEUE_OPTIONS,
  type StoreQueueOptions,
} from './store-options.js';

/** Job options on a back end that can join the user's transaction. */
export interface TransactionalJobOptions<Transaction = unknown> extends JobOptions {
  /** Your open transaction. The job exists exactly if that commits. */
  tx?: Transaction | undefined;
}

/** The options of `waitFor`. */
export interface WaitOptions {
  /** Past it, the call throws a `TimeoutError` and the job goes on. Default: none. */
  timeout?: Duration | undefined;
  signal?: AbortSignal | undefined;
}

/** The options of `purge`. */
export interface PurgeOptions {
  status: Exclude<JobStatus, 'reserved'> | readonly Exclude<JobStatus, 'reserved'>[];
  /** Only jobs that ended before this time, or if they have not ended, were added before it. Default: now. */
  before?: Instant | undefined;
}

/** The failed jobs of a queue. */
export interface DeadLetters<Jobs> {
  list<Name extends JobName<Jobs> = JobName<Jobs>>(
    filter?: JobFilter<Name> & PageOptions,
  ): Promise<JobPage<JobInfo<Jobs, Name>>>;
  /** Gives a failed job a new set of attempts. Resolves to `false` if no failed job has this id. */
  replay(id: string): Promise<boolean>;
  /** Replays all that match, and resolves to how many. */
  replayAll(filter?: JobFilter<JobName<Jobs>>): Promise<number>;
  /** Removes failed jobs, and resolves to how many. */
  purge(options?: Pick<PurgeOptions, 'before'>): Promise<number>;
}

const PURGEABLE: readonly JobStatus[] = ['done', 'failed', 'cancelled', 'waiting', 'delayed', 'blocked'];

/**
 * A queue on a store, whose jobs can also be inspected and operated. Calls that take an id reach
 * any queue of the namespace; the others concern this queue.
 */
export class StoreQueue<Jobs = UntypedJobs, Options = TransactionalJobOptions> extends Queue<Jobs, Options> {
  readonly deadLetter: DeadLetters<Jobs> = {
    list: async (filter = {}) => {
      checkKeys('deadLetter.list', filter, [...FILTER_OPTIONS, ...PAGE_OPTIONS]);
      return this.listJobs({ ...filter, status: 'failed' });
    },
    replay: (id) => this.#withId(id, false, replayJob),
    replayAll: async (filter = {}) => {
      checkKeys('deadLetter.replayAll', filter, FILTER_OPTIONS);
      const criteria = readFilter(filter);
      return replayJobs(await this.#engine(), this.name, criteria);
    },
    purge: async (options = {}) => {
      checkKeys('deadLetter.purge', options, ['before']);
      return this.purge({ ...options, status: 'failed' });
    },
  };

  /** For a back end of your own. `createQueue` and the queue classes cover those that come with jobmap. */
  constructor(backEnd: BackEnd, options: StoreQueueOptions<Jobs>) {
    checkKeys(`A queue on ${backEnd.name}`, options, [...backEnd.options, ...STORE_QUEUE_OPTIONS]);
    const namespace = readNamespace(options.namespace);
    const settings = readStoreSettings(options);
    const open = backEnd.prepare(options);
    super(options, async (host, setup) => {
      const recovered = (job: StoredJob, failure: QueueError | undefined): void =>
        announceRecovery(setup, job, failure);
      return StoreDriver.over(await open(namespace), { ...host, ...settings, recovered });
    });
  }

  /**
   * Adds a job inside a synchronous better-sqlite3 transaction, and returns its id. The queue must be
   * `ready()`, with no push middleware and no asynchronous schema for this name.
   */
  addJobSync<Name extends JobName<Jobs>>(
    name: Name,
    job: PayloadField<PayloadOf<Jobs, Name>> & Options & { tx: unknown },
  ): JobId<Name> {
    return this.addSync(name, job);
  }

  /** The job's status, or `null` if there is no such job. */
  status(id: string): Promise<JobStatus | null> {
    return this.#withId(id, null, async ({ link }, key) => {
      const job = await link.getJob(key, 0);
      return job ? statusAt(job, link.now()) : null;
    });
  }

  /** The job, or `null` if there is none. */
  getJob<Name extends JobName<Jobs> = JobName<Jobs>>(id: JobId<Name>): Promise<JobInfo<Jobs, Name> | null> {
    return this.#withId(id, null, async ({ link }, key) => {
      const job = await link.getJob(key, Infinity);
      return job ? (describeJob(job, this.setup.codec, link.now()) as JobInfo<Jobs, Name>) : null;
    });
  }

  /** Resolves to the job's result. Throws a `JobFailedError`, `JobCancelledError`, `JobNotFoundError` or `TimeoutError`. */
  waitFor<Name extends JobName<Jobs> = JobName<Jobs>>(
    id: JobId<Name>,
    options?: WaitOptions,
  ): Promise<{ [Each in Name]: ResultOf<Jobs, Each> }[Name]>;
  async waitFor(id: string, options: WaitOptions = {}): Promise<unknown> {
    checkKeys('waitFor', options, ['timeout', 'signal']);
    const timeoutMs = options.timeout === undefined ? Infinity : parseDuration('timeout', options.timeout);
    const key = normalizeId(id);
    if (!key) throw new JobNotFoundError(id.slice(0, 100));
    const { waiters } = (await this.connect()) as StoreDriver;
    const { status, state } = await waiters.wait(key, timeoutMs, checkSignal(options.signal));
    if (status === 'done') return this.setup.codec.decode('result', state.result);
    if (status === 'cancelled') throw new JobCancelledError(key);
    const error = state.errors?.at(-1);
    throw new JobFailedError(key, error ? reviveError(error) : new Error('No error is stored.'));
  }

  /** A page of this queue's jobs. */
  async listJobs<Name extends JobName<Jobs> = JobName<Jobs>>(
    filter: ListOptions<Name> = {},
  ): Promise<JobPage<JobInfo<Jobs, Name>>> {
    checkKeys('listJobs', filter, ['status', ...FILTER_OPTIONS, ...PAGE_OPTIONS]);
    const { link } = await this.#engine();
    const { jobs, cursor } = await readPage(link, this.name, filter);
    return {
      jobs: jobs.map((job) => describeJob(job, this.setup.codec, link.now()) as JobInfo<Jobs, Name>),
      cursor,
    };
  }

  /** How many of this queue's jobs have each status. */
  async stats(): Promise<Record<JobStatus, number>> {
    const { link } = await this.#engine();
    const { due, grouped, ...counts } = await link.call((store) => store.countJobs(this.name));
    const { waiting, delayed, blocked } = counts;
    return {
      ...counts,
      waiting: waiting + due + grouped,
      delayed: delayed - due,
      blocked: blocked - grouped,
    };
  }

  /** Cancels a job; a running handler's signal aborts, in any process. Resolves to `false` if it had ended or is unknown. */
  cancel(id: string): Promise<boolean> {
    return this.#withId(id, false, async (engine, key) => {
      const { events } = this.setup;
      const job = await cancelJob(engine, key, events.has('afterCancel') ? Infinity : 0);
      if (job) events.emit('afterCancel', eventOf(this.setup, job));
      return job !== undefined;
    });
  }

  /** Removes a job in any status; a running handler's signal aborts. Resolves to whether there was one. */
  remove(id: string): Promise<boolean> {
    return this.#withId(id, false, removeJob);
  }

  /** Stops all workers, in every process, from taking this queue's jobs. Jobs can still be added. */
  async pause(): Promise<void> {
    await setPaused(await this.#engine(), this.name, true);
  }

  async resume(): Promise<void> {
    await setPaused(await this.#engine(), this.name, false);
  }

  async isPaused(): Promise<boolean> {
    return (await readControl(await this.#engine(), this.name)).paused;
  }

  /** Removes this queue's jobs of a status, and resolves to how many. */
  async purge(options: PurgeOptions): Promise<number> {
    checkKeys('purge', options, ['status', 'before']);
    const statuses = readStatuses(options.status, PURGEABLE);
    const engine = await this.#engine();
    const now = Math.max(Date.now(), engine.link.now());
    const before = options.before === undefined ? now + 1 : parseInstant('before', options.before);
    let purged = 0;
    for (const status of statuses) purged += await purgeJobs(engine, this.name, status, before);
    return purged;
  }

  /** Checks the back end. It answers within two seconds, and never rejects. */
  health(): Promise<Health> {
    return checkHealth(this.#engine(), this.name);
  }

  async #engine(): Promise<Engine> {
    return ((await this.connect()) as StoreDriver).engine;
  }

  async #withId<Result>(
    id: string,
    ifNone: Result,
    act: (engine: Engine, id: string) => Promise<Result>,
  ): Promise<Result> {
    const key = normalizeId(id);
    const engine = await this.#engine();
    return key ? act(engine, key) : ifNone;
  }
}

function eventOf({ codec }: Setup, job: StoredJob): Pick<JobInfo, 'id' | 'name' | 'queue' | 'payload'> {
  const { id, name, queue, payload } = describeJob(job, codec, 0);
  return { id, name, queue, payload };
}

function announceRecovery(setup: Setup, job: StoredJob, failure: QueueError | undefined): void {
  const event = eventOf(setup, job);
  setup.events.emit('afterRecover', { ...event, willRetry: !failure });
  if (failure)
    setup.events.announceFailure({
      ...event,
      attempt: describeJob(job, setup.codec, 0).attempt,
      error: failure,
    });
}
