import { type Control, readControl } from './control.js';
import type { Demand, Reservation, Supply } from './driver.js';
import type { Engine } from './engine.js';
import { findParked } from './parking.js';
import { leaseFor, returnStrays } from './recovery.js';
import type { Claim, Claimed, StoredJob, Write } from './store.js';

/** The payload that one claim may bring into memory, in characters. */
const CLAIM_BUDGET = 16 * 2 ** 20;
/** A claim whose answer never came may still reach the store this much later. */
const STRAY_WATCH_MS = 30_000;

/** A reserved job, with its latest stored form as this worker knows it. */
export class Holding implements Reservation {
  job: StoredJob;
  /** The end of the lease on the store's clock, once it was extended. */
  leaseUntil: number | undefined;
  readonly id: string;
  readonly queue: string;
  readonly name: string;
  readonly payload: string;
  readonly spec: string;
  readonly state: string;

  constructor(job: StoredJob, payload: string) {
    this.job = job;
    this.id = job.id;
    this.queue = job.queue;
    this.name = job.name;
    this.payload = payload;
    this.spec = job.spec;
    this.state = job.state;
  }
}

/** Turns a worker's demand into claims that obey each queue's control record. */
export class Claimer {
  readonly #engine: Engine;
  readonly #controls = new Map<string, Control>();
  /** By lease: claims of which only the `delivered` jobs reached a worker, and how long to look for the rest. */
  readonly #strayLeases = new Map<string, { until: number; delivered: ReadonlySet<string> }>();
  /** Queues to clear of strays before the next claim. */
  readonly #unchecked = new Set<string>();
  #claims = 0;
  #meanPayload = 0;

  constructor(engine: Engine) {
    this.#engine = engine;
  }

  get mayHaveStrays(): boolean {
    return this.#unchecked.size > 0;
  }

  async reserve({ queues, limit: wanted, roomFor }: Demand): Promise<Supply<Holding>> {
    const engine = this.#engine;
    for (const queue of this.#unchecked) await this.returnStrays(queue);
    const parked = roomFor && (await findParked(engine, queues, roomFor));
    const limit = Math.max(1, Math.min(wanted, Math.floor(CLAIM_BUDGET / 4 / (this.#meanPayload + 1))));
    const claim = this.#claimOf(queues, limit);
    let jobs: Holding[] = [];
    let isWhole = false;
    try {
      // In one commit, so that a worker without the handler cannot take the unparked jobs first.
      const claimed = await this.#send(claim, parked?.writes ?? []);
      if (!claimed) return { jobs, more: true };
      if (claimed.stale)
        for (const queue of queues) this.#controls.set(queue, await readControl(engine, queue));
      jobs = await this.#hold(claimed.jobs);
      isWhole = jobs.length === claimed.jobs.length;
      const more = claimed.stale || !isWhole || jobs.length === limit;
      const nextDueInMs = claimed.nextDueAt === undefined ? undefined : claimed.nextDueAt - engine.link.now();
      return { jobs, more, nextDueInMs, stillParked: parked?.stillParked };
    } finally {
      if (!isWhole) this.#noteStrays(claim, jobs);
    }
  }

  /** Gives back the queue's jobs that were claimed here and reached no worker. */
  async returnStrays(queue: string): Promise<void> {
    if (this.#strayLeases.size === 0) return;
    const startedAt = performance.now();
    const wasUnchecked = this.#unchecked.delete(queue);
    try {
      await returnStrays(
        this.#engine,
        queue,
        (job) => this.#strayLeases.get(job.lease)?.delivered.has(job.id) === false,
      );
    } catch (error) {
      if (wasUnchecked) this.#unchecked.add(queue);
      throw error;
    }
    if (this.#unchecked.size > 0) return;
    for (const [lease, { until }] of this.#strayLeases)
      if (until < startedAt) this.#strayLeases.delete(lease);
  }

  #noteStrays(claim: Claim, delivered: readonly Holding[]): void {
    const until = performance.now() + STRAY_WATCH_MS;
    this.#strayLeases.set(claim.lease, { until, delivered: new Set(delivered.map(({ id }) => id)) });
    for (const { queue } of claim.sources) this.#unchecked.add(queue);
  }

  #claimOf(queues: readonly string[], limit: number): Claim {
    const sources = queues.map((queue) => {
      const control = this.#controls.get(queue);
      return { queue, controlVersion: control?.version ?? 0, limit: control?.paused ? 0 : limit };
    });
    const lease = leaseFor(this.#engine.host.workerId, ++this.#claims);
    return { sources, limit, lease, payloadLimit: Math.floor(CLAIM_BUDGET / limit) };
  }

  async #send(claim: Claim, writes: readonly Write[]): Promise<Claimed | undefined> {
    const notify = writes.length > 0 ? claim.sources.map(({ queue }) => queue) : undefined;
    return (await this.#engine.committer.commitNow({ writes, claim, notify }))?.claimed;
  }

  /** Fetches the payloads that were too long to come with the claim. Jobs past the budget are left out. */
  async #hold(jobs: readonly StoredJob[]): Promise<Holding[]> {
    const held: Holding[] = [];
    let chars = 0;
    for (const job of jobs) {
      if (job.payload === undefined && chars > CLAIM_BUDGET) break;
      const payload = job.payload ?? (await this.#engine.link.getJob(job.id, Infinity))?.payload;
      if (payload === undefined) continue;
      held.push(new Holding(job, payload));
      chars += payload.length;
    }
    if (held.length > 0) this.#meanPayload = chars / held.length;
    return held;
  }
}
