import { AsyncLocalStorage } from 'node:async_hooks';
import { OptionError, QueueError } from '../errors.js';
import { describeJob, type JobInfo } from '../queue/job-info.js';
import type { JobName, PayloadOf, ResultOf, UntypedJobs } from '../queue/job-map.js';
import type { JobRequest, Route } from '../queue/producer.js';
import type { AddArguments, JobId } from '../queue/queue.js';
import type { StoreQueueOptions } from '../queue/store-options.js';
import { StoreQueue, type TransactionalJobOptions } from '../queue/store-queue.js';
import type { StoreDriver } from '../store/store-driver.js';
import { checkChoice, checkKeys, checkObject } from '../values/checks.js';
import { type Duration, parseDuration } from '../values/duration.js';
import { type Instant, parseInstant } from '../values/instant.js';
import type { ExecChain } from '../worker/invoke.js';
import { WORK_OPTIONS, type WorkOptions } from '../worker/work-options.js';
import { type Claim, type Expectation, expectJobs, expectNone, type JobMatch, select } from './matching.js';
import { type MadeUpJob, perform, type Stage } from './perform.js';
import { TestStore } from './test-store.js';

/** The options of a test queue: those of any queue, except that it keeps every job. */
export interface TestQueueOptions<Jobs> extends Omit<StoreQueueOptions<Jobs>, 'retention'> {
  /** `'fake'`, the default, runs jobs when you `drain`. `'inline'` runs them before their add resolves. */
  mode?: 'fake' | 'inline' | undefined;
  /** Where the clock starts. Default: the real time. */
  now?: Instant | undefined;
}

/** The clock of one test queue. It stands still, and leaves `Date` and timers alone. */
export interface TestClock {
  now(): Date;
  /** Moves on, and makes the job of each tick on the way. In inline mode it also runs each job at its time. */
  advance(duration: Duration): Promise<void>;
}

const ENQUEUED: Claim = { verb: 'been enqueued', holds: () => true };
const PERFORMED: Claim = { verb: 'been performed', holds: ({ startedAt }) => startedAt !== undefined };
const COMPLETED: Claim = { verb: 'completed', holds: ({ status }) => status === 'done' };
const FAILED: Claim = { verb: 'failed for good', holds: ({ status }) => status === 'failed' };

/** Set inside handlers and hooks, whose adds must not wait for the drain that they are part of. */
const draining = new AsyncLocalStorage<object>();

/** The real queue and worker on a store in memory, with assertions and a clock. It fits wherever a queue is expected. */
export class TestQueue<Jobs = UntypedJobs> extends StoreQueue<Jobs> {
  readonly clock: TestClock = {
    now: () => new Date(this.#store.time),
    advance: (duration) => this.#pass(duration, this.#isInline),
  };
  readonly #store: TestStore;
  readonly #isInline: boolean;
  readonly #startsAtRealTime: boolean;
  #lastTurn: Promise<unknown> = Promise.resolve();

  constructor(options: TestQueueOptions<NoInfer<Jobs>> = {}) {
    checkObject('A test queue', options);
    const { mode = 'fake', now, plugins, ...others } = options;
    if ('retention' in others)
      throw new OptionError('A test queue keeps every job, for its assertions. Remove "retention".');
    const store = new TestStore(now === undefined ? Date.now() : parseInstant('now', now));
    super(
      { name: 'the test store', options: ['mode', 'now'], prepare: () => async () => store },
      { ...others, retention: { done: true, failed: true, cancelled: true } },
    );
    this.#store = store;
    this.#isInline = checkChoice('mode', mode, ['fake', 'inline']) === 'inline';
    this.#startsAtRealTime = now === undefined;
    this.install(plugins);
  }

  override addJob<Name extends JobName<Jobs>>(
    name: Name,
    ...job: AddArguments<PayloadOf<Jobs, Name>, TransactionalJobOptions>
  ): Promise<JobId<Name>> {
    this.#catchUpFor(job as JobRequest[]);
    return this.#inline(super.addJob(name, ...job));
  }

  override signal(id: string, name: string, data?: unknown): Promise<boolean> {
    return this.#inline(super.signal(id, name, data));
  }

  /** Runs all that is due, in every queue unless `queues` is given, and all that those jobs add. The clock stands still. */
  override drain(options: WorkOptions = {}): Promise<void> {
    return this.#inTurn(() => this.#drainAll(options));
  }

  /** Works through this much time without waiting: each delayed job, retry, tick and sleep runs when the clock reaches it. */
  drainFor(duration: Duration): Promise<void> {
    return this.#pass(duration, true);
  }

  /**
   * Calls the handler of a name with a made-up job, through its schema and all middleware.
   * Resolves to its result, or rejects with what it throws. The job is neither stored nor retried.
   */
  async perform<Name extends JobName<Jobs>>(
    name: Name,
    ...job: [job: MadeUpJob<PayloadOf<Jobs, Name>>] | (undefined extends PayloadOf<Jobs, Name> ? [] : never)
  ): Promise<ResultOf<Jobs, Name>> {
    await this.ready();
    const chain = this.middleware.exec as unknown as ExecChain;
    const pushChain = this.middleware.push as unknown as Stage['pushChain'];
    const stage = {
      setup: this.setup,
      stations: this.stations,
      chain,
      pushChain,
      now: () => this.#store.time,
    };
    return perform(stage, name, job[0] ?? {}) as Promise<ResultOf<Jobs, Name>>;
  }

  /** The jobs that were added and match, oldest first, whatever has become of them. */
  allEnqueued<Name extends JobName<Jobs> = JobName<Jobs>>(
    name?: Name,
    match: JobMatch<Jobs, Name> = {},
  ): JobInfo<Jobs, Name>[] {
    return select(this.#jobs(), name, match as never) as JobInfo<Jobs, Name>[];
  }

  /** Asserts that such a job was added, whatever has become of it. Like the others, it gives the first that matches. */
  assertEnqueued<Name extends JobName<Jobs>>(
    name: Name,
    match: Expectation<Jobs, Name> = {},
  ): JobInfo<Jobs, Name> {
    return expectJobs(this.#jobs(), ENQUEUED, name, match as never, this.assertEnqueued) as JobInfo<
      Jobs,
      Name
    >;
  }

  /** Asserts that no such job was added; with no name, none at all. */
  refuteEnqueued<Name extends JobName<Jobs>>(name?: Name, match: JobMatch<Jobs, Name> = {}): void {
    expectNone(this.#jobs(), name, match as never, this.refuteEnqueued);
  }

  /** Asserts that a worker ran such a job, however that ended. */
  assertPerformed<Name extends JobName<Jobs>>(
    name: Name,
    match: Expectation<Jobs, Name> = {},
  ): JobInfo<Jobs, Name> {
    return expectJobs(this.#jobs(), PERFORMED, name, match as never, this.assertPerformed) as JobInfo<
      Jobs,
      Name
    >;
  }

  /** Asserts that such a job is done. */
  assertCompleted<Name extends JobName<Jobs>>(
    name: Name,
    match: Expectation<Jobs, Name> = {},
  ): JobInfo<Jobs, Name> {
    return expectJobs(this.#jobs(), COMPLETED, name, match as never, this.assertCompleted) as JobInfo<
      Jobs,
      Name
    >;
  }

  /** Asserts that such a job has failed for good. One that waits for a retry has not. */
  assertFailed<Name extends JobName<Jobs>>(
    name: Name,
    match: Expectation<Jobs, Name> = {},
  ): JobInfo<Jobs, Name> {
    return expectJobs(this.#jobs(), FAILED, name, match as never, this.assertFailed) as JobInfo<Jobs, Name>;
  }

  /** Empties the store: jobs, workflows, schedules, limits and pauses. Handlers, plugins and the clock stay. */
  clear(): void {
    this.#store.clear();
  }

  protected override submit(
    jobs: readonly (JobRequest & { name: string })[],
    route: Route,
  ): Promise<string[]> {
    if (Array.isArray(jobs as unknown)) this.#catchUpFor(jobs);
    const adding = Promise.resolve(super.submit(jobs, route));
    return route.source === 'schedule' ? adding : this.#inline(adding);
  }

  #jobs(): JobInfo[] {
    return this.#store.jobs().map((job) => describeJob(job, this.setup.codec, this.#store.time));
  }

  /** Code under test works such a time out from `Date.now()`, which has gone on since the clock stopped. */
  #catchUpFor(jobs: readonly (JobRequest | undefined)[]): void {
    if (this.#startsAtRealTime && jobs.some((job) => job?.runAt !== undefined))
      this.#store.time = Math.max(this.#store.time, Date.now());
  }

  async #inline<Result>(change: Promise<Result>): Promise<Result> {
    const result = await change;
    if (this.#isInline && draining.getStore() !== this) await this.drain();
    return result;
  }

  /** One queue object has one worker at a time, so drains take turns. */
  #inTurn(work: () => Promise<void>): Promise<void> {
    if (draining.getStore() === this && this.isRunning)
      return Promise.reject(
        new QueueError('INVALID_STATE', 'A handler cannot drain its own queue, or move its clock.'),
      );
    const turn = this.#lastTurn.then(() => draining.run(this, work));
    this.#lastTurn = turn.catch(() => 'its caller has the error');
    return turn;
  }

  #queues(): string[] {
    return [...new Set([this.name, ...this.#store.queues()])];
  }

  async #drainAll(options: WorkOptions): Promise<void> {
    checkKeys('drain', options, WORK_OPTIONS);
    // A job may add to a queue that was not there when the drain began.
    for (let known = 0; known < this.#queues().length; ) {
      const queues = this.#queues();
      await super.drain({ ...options, queues: options.queues ?? queues });
      known = queues.length;
    }
  }

  /** Stops at every moment at which something falls due, so that no tick is missed and each retry is timed from the last. */
  async #pass(duration: Duration, runsJobs: boolean): Promise<void> {
    const durationMs = parseDuration('duration', duration);
    await this.#inTurn(async () => {
      const { engine } = (await this.connect()) as StoreDriver;
      const store = this.#store;
      for (
        const until = store.time + durationMs;
        ;
        store.time = Math.min(until, store.nextMoment(this.#queues()))
      ) {
        for (const queue of this.#queues()) {
          await engine.clerk.desk(queue).look();
          engine.wake(queue);
        }
        if (runsJobs) await this.#drainAll({});
        if (store.time >= until) return;
      }
    });
  }
}
