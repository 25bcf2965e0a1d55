import { LeaseLostError, type QueueError } from '../errors.js';
import { runSteps, type Steps } from '../values/when-ready.js';
import type { Holding } from './claimer.js';
import { transactional } from './clerk.js';
import type { Settlement, Verdict, WasCommitted } from './driver.js';
import type { Engine } from './engine.js';
import type { Rider, Warden } from './features.js';
import { isTied, type JobState, leaseMarginMs } from './job-data.js';
import type { DeleteJob, Found, StoredJob, UpdateJob } from './store.js';
import { finish, restate, settle, withSignals } from './transitions.js';

/** Makes a worker's writes to the jobs it holds. Each is refused once the job's lease has changed. */
export class Settler {
  readonly #engine: Engine;
  readonly #warden: Warden;
  readonly #inFlight = new Set<Promise<unknown>>();
  /** The last write for each job whose commit had no answer, to know it again if it did land. */
  readonly #unanswered = new WeakMap<Holding, UpdateJob | DeleteJob>();

  constructor(engine: Engine, warden: Warden) {
    this.#engine = engine;
    this.#warden = warden;
  }

  /** Resolves once the settlements now in flight have their answers. */
  settled(): Promise<unknown> {
    return Promise.all(this.#inFlight);
  }

  async settle(settlements: readonly Settlement<Holding>[]): Promise<(Verdict | QueueError)[]> {
    const answers = this.#settle(settlements).catch(async (error: QueueError) => {
      if (error.retryable || settlements.length === 1) return settlements.map(() => error);
      // One of them may be at fault, and must fail alone.
      return (await Promise.all(settlements.map((settlement) => this.settle([settlement])))).flat();
    });
    this.#inFlight.add(answers);
    await answers;
    this.#inFlight.delete(answers);
    return answers;
  }

  async amend(holding: Holding, state: JobState, runForMs: number | undefined): Promise<Verdict> {
    const { link, committer } = this.#engine;
    if (runForMs !== undefined)
      holding.leaseUntil = link.now() + Math.ceil(runForMs + leaseMarginMs(runForMs));
    for (;;) {
      const write = restate(holding.job, {
        ...withSignals(holding.job, state),
        leaseUntil: holding.leaseUntil,
      });
      const landed = await committer.commit({ writes: [write] });
      if (landed) {
        holding.job = { ...holding.job, state: write.state, version: landed.stamp };
        return 'ok';
      }
      const verdict = refresh(holding, await link.getJob(holding.id, 0));
      if (verdict !== 'ok') return verdict;
    }
  }

  async check(holdings: readonly Holding[]): Promise<Verdict[]> {
    const jobs = await this.#engine.link.getJobs(
      holdings.map(({ id }) => id),
      0,
    );
    return holdings.map((holding) => verdictOn(holding, jobs.get(holding.id)));
  }

  completeWithin(tx: unknown, holding: Holding, state: JobState): Promise<WasCommitted> | WasCommitted {
    return runSteps(this.#completeWithin(tx, holding, state));
  }

  *#completeWithin(tx: unknown, holding: Holding, state: JobState): Steps<WasCommitted> {
    const engine = this.#engine;
    const { link, clerk, kept } = engine;
    for (let { job } = holding; ; ) {
      const draft = clerk.draft({ isHolder: true });
      const write = finish(job, 'done', state, draft.now, kept);
      draft.write(write, { status: 'done', state });
      if (yield clerk.leaveWithin(tx, draft)) {
        return async () => {
          const wasCommitted = shows(await link.getJob(holding.id, 0), write);
          if (wasCommitted && isTied(job.spec)) await clerk.desk(job.queue).look();
          if (wasCommitted) engine.finished(job, 'done', state);
          return wasCommitted;
        };
      }
      // A signal changes the job's version, and leaves it this worker's.
      const { jobs } = (yield transactional(link.store).readWithin(tx, {
        ids: [job.id],
        kind: '',
        keys: [],
      })) as Found;
      if (verdictOn(holding, jobs[0]) !== 'ok') throw new LeaseLostError(holding.id);
      job = jobs[0] as StoredJob;
    }
  }

  async #settle(settlements: readonly Settlement<Holding>[]): Promise<Verdict[]> {
    const engine = this.#engine;
    const verdicts = new Array<Verdict>(settlements.length).fill('ok');
    const riding = this.#warden.ending(settlements);
    let rider = riding instanceof Promise ? await riding : riding;
    // The rider's guards may be the ones that failed, so it goes with the first try only.
    for (let open = settlements; open.length > 0 && !(await this.#commit(open, rider)); rider = undefined) {
      const jobs = await engine.link.getJobs(
        open.map(({ reservation }) => reservation.id),
        0,
      );
      const ended = new Map<Holding, Verdict>();
      for (const { reservation } of open) {
        const job = jobs.get(reservation.id);
        const verdict = refresh(reservation, job);
        const earlier = this.#unanswered.get(reservation);
        if (verdict !== 'ok') ended.set(reservation, earlier && shows(job, earlier) ? 'ok' : verdict);
      }
      open = open.filter(({ reservation }) => !ended.has(reservation));
      settlements.forEach(({ reservation }, index) => {
        verdicts[index] = ended.get(reservation) ?? (verdicts[index] as Verdict);
      });
    }
    settlements.forEach(({ reservation, outcome, state, error }, index) => {
      if (verdicts[index] !== 'ok') return;
      if (outcome === 'done' || outcome === 'failed') engine.finished(reservation.job, outcome, state);
      else if (outcome === 'again' && error) engine.historian.count(reservation.job, 'retried', state);
    });
    return verdicts;
  }

  async #commit(settlements: readonly Settlement<Holding>[], rider: Rider | undefined): Promise<boolean> {
    const { clerk, kept } = this.#engine;
    const draft = clerk.draft({ isHolder: true });
    const hushedFor = rider?.(draft);
    const writes = settlements.map((settlement) => {
      const { reservation, outcome } = settlement;
      if (outcome === 'again' || outcome === 'unstarted') draft.notify(reservation.queue);
      const state = withSignals(reservation.job, settlement.state);
      const write = settle(
        reservation.job,
        state === settlement.state ? settlement : { ...settlement, state },
        draft.now,
        kept,
      );
      draft.write(
        write,
        outcome === 'done' || outcome === 'failed' ? { status: outcome, state } : undefined,
        hushedFor?.(reservation),
      );
      return write;
    });
    try {
      return await clerk.commit(draft);
    } catch (error) {
      if ((error as QueueError).code === 'STORE_UNAVAILABLE') {
        for (const [index, { reservation }] of settlements.entries()) {
          this.#unanswered.set(reservation, writes[index] as UpdateJob | DeleteJob);
        }
      }
      throw error;
    }
  }
}

function verdictOn(holding: Holding, stored: StoredJob | undefined): Verdict {
  if (stored?.lease === holding.job.lease) return 'ok';
  return stored?.status === 'cancelled' ? 'cancelled' : 'lost';
}

/** After a conflict: takes up the job's present version, if the lease is still this worker's. */
function refresh(holding: Holding, stored: StoredJob | undefined): Verdict {
  const verdict = verdictOn(holding, stored);
  if (verdict === 'ok') holding.job = stored as StoredJob;
  return verdict;
}

/** Whether the job is as the write would leave it. A state names the start of its run, so no other run writes the same. */
function shows(stored: StoredJob | undefined, write: UpdateJob | DeleteJob): boolean {
  if (write.op === 'delete') return stored === undefined;
  return stored?.state === write.state && stored.lease !== write.job.lease && stored.status !== 'cancelled';
}
