import { QueueError } from '../errors.js';
import { settlesWithin } from '../values/timers.js';
import { whenReady } from '../values/when-ready.js';
import { Attendance } from './attendance.js';
import { Claimer, type Holding } from './claimer.js';
import { Committer } from './committer.js';
import type {
  Demand,
  Driver,
  DriverTraits,
  NewJob,
  Settlement,
  Supply,
  Verdict,
  WasCommitted,
  WorkerListener,
} from './driver.js';
import { type Engine, inBackground, type StoreHost } from './engine.js';
import type { JobState } from './job-data.js';
import { Link, PAGE } from './link.js';
import { Retention } from './retention.js';
import { Settler } from './settler.js';
import type { Store } from './store.js';
import { commitWithin } from './transaction.js';
import { insert } from './transitions.js';
import { Waiters } from './waiters.js';

/** How long `close` waits for a store that is locked or out of reach. */
const CLOSE_PATIENCE_MS = 10_000;

/** Makes a Driver of any Store. */
export class StoreDriver implements Driver<Holding> {
  readonly traits: DriverTraits;
  readonly engine: Engine;
  readonly waiters: Waiters;
  readonly #claimer: Claimer;
  readonly #settler: Settler;
  readonly #retention: Retention;
  readonly #attendance: Attendance;
  /** Jobs given to workers and not yet settled. */
  #held = 0;

  constructor(store: Store, host: StoreHost) {
    const { name, hasSyncTransactions } = store.traits;
    this.traits = { name, reserveBatch: PAGE, reservesInFlight: 1, hasSyncTransactions };
    const link = new Link(store);
    const { done, failed, cancelled } = host.retention;
    this.engine = {
      host,
      link,
      committer: new Committer(link, (queue) => this.#attendance.wake(queue)),
      kept: { done: done.count > 0, failed: failed.count > 0, cancelled: cancelled.count > 0 },
      finished: (job, status, state) => {
        this.waiters.finished(job.id, status, state);
        if (this.engine.kept[status]) this.#retention.request(job.queue);
      },
      settled: () => this.#settler.settled(),
      recall: () => this.#attendance.recall(),
    };
    this.waiters = new Waiters(this.engine);
    this.#claimer = new Claimer(this.engine);
    this.#settler = new Settler(this.engine);
    this.#retention = new Retention(this.engine);
    this.#attendance = new Attendance(this.engine, {
      eachBeat: (queue) => this.#claimer.returnStrays(queue),
      eachSweep: (queue) => this.#retention.request(queue),
      holdsJobs: () => this.#held > 0 || this.#claimer.mayHaveStrays,
    });
  }

  /** Takes over an open store, which is closed if it cannot be used. */
  static async over(store: Store, host: StoreHost): Promise<StoreDriver> {
    const driver = new StoreDriver(store, host);
    try {
      await driver.engine.link.readClock();
    } catch (error) {
      await store.close();
      throw error;
    }
    return driver;
  }

  push(jobs: readonly NewJob[], tx?: unknown): Promise<void> | void {
    const { link, committer } = this.engine;
    const now = link.now();
    const writes = jobs.map((job) => insert(job, now));
    const notify =
      jobs.length === 1 ? [(jobs[0] as NewJob).queue] : [...new Set(jobs.map(({ queue }) => queue))];
    if (tx !== undefined) return whenReady(commitWithin(this.engine, tx, writes, notify), requireLanded);
    return committer.commit({ writes, notify }).then(requireLanded);
  }

  async reserve(demand: Demand): Promise<Supply<Holding>> {
    const supply = await this.#claimer.reserve(demand);
    this.#held += supply.jobs.length;
    return supply;
  }

  async settle(settlements: readonly Settlement<Holding>[]): Promise<(Verdict | QueueError)[]> {
    const answers = await this.#settler.settle(settlements);
    for (const answer of answers) if (typeof answer === 'string') this.#held--;
    return answers;
  }

  amend(holding: Holding, state: JobState, runForMs?: number): Promise<Verdict> {
    return this.#settler.amend(holding, state, runForMs);
  }

  check(holdings: readonly Holding[]): Promise<Verdict[]> {
    return this.#settler.check(holdings);
  }

  completeWithin(tx: unknown, holding: Holding, state: JobState): Promise<WasCommitted> | WasCommitted {
    return whenReady(this.#settler.completeWithin(tx, holding, state), (wasCommitted) => async () => {
      const isDone = await wasCommitted();
      if (isDone) this.#held--;
      return isDone;
    });
  }

  attend(queues: readonly string[], listener: WorkerListener): Promise<() => void> {
    return this.#attendance.join(queues, listener);
  }

  async close(): Promise<void> {
    const { host, link, committer } = this.engine;
    const parts = [
      committer.flushed(),
      this.waiters.close(),
      this.#attendance.close(),
      this.#retention.close(),
    ];
    await settlesWithin(Promise.all(parts.map((part) => inBackground(host, part))), CLOSE_PATIENCE_MS);
    await link.close();
  }
}

function requireLanded(landed: unknown): void {
  if (!landed)
    throw new QueueError('INVALID_STATE', 'A job with the same id is already stored. Nothing was added.');
}
