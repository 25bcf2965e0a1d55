import assert from 'node:assert/strict';
import {
  type Claim,
  CONTROL_KIND,
  cursorOf,
  JOB_STATUSES,
  type JobHead,
  type JobStatus,
  type Store,
  type StoredJob,
  type Write,
} from '../store/store.js';
import { type Cases, range } from './harness.js';
import { Model } from './model.js';
import { commitOf, idsOf, newJob, type StoreScene, update } from './store-calls.js';

const QUEUES = ['a', 'b'];
const KINDS = [CONTROL_KIND, 'other'];
/** Long past and far ahead, so that the real clock decides nothing. Few, so that places tie. */
const TIMES = [1000, 1001, 1002, 4e12, 4e12 + 1];
const PAYLOADS = ['', 'short', 'long'.repeat(100)];
const HOLDS = ['group', 'group:', 'group:é', 'group;', 'h', 'h:1', 'hh'];
const STEPS = 250;

/** Random calls, made on a store and on the model, whose answers must agree. */
class Trial {
  readonly #model = new Model();
  readonly #stores: readonly Store[];
  /** Jobs as they once were, for writes whose guards may fail. */
  readonly #history: StoredJob[] = [];
  #seed: number;

  constructor(stores: readonly Store[], seed: number) {
    this.#stores = stores;
    this.#seed = seed;
  }

  async step(): Promise<void> {
    const store = this.#pick(this.#stores);
    const queue = this.#pick(QUEUES);
    const model = this.#model;
    if (this.#below(12) === 0) {
      const status = this.#pick(['done', 'failed', 'cancelled'] as const);
      const trim = {
        queue,
        status,
        before: this.#pick(TIMES),
        keep: this.#below(3),
        limit: 1 + this.#below(3),
      };
      assert.equal(await store.trimJobs(trim), model.trim(trim));
    } else {
      await this.#commit(store);
    }

    const other = this.#pick(this.#stores);
    const payloadLimit = this.#pick([0, 100, Infinity]);
    const scan = {
      queue,
      status: this.#pick([undefined, ...JOB_STATUSES]),
      descending: this.#below(2) === 0,
    };
    const from = this.#pick([
      undefined,
      ...this.#history.slice(-40).filter((job) => job.status === scan.status),
      ...model.line(scan),
    ]);
    const after = from && {
      ...cursorOf(from),
      ...(scan.status && this.#below(3) === 0 && { seq: 0, id: '' }),
    };
    const limit = 1 + this.#below(8);
    const expected = model.line({ ...scan, after }).slice(0, limit);
    assert.deepEqual(
      await other.scanJobs({ ...scan, after, limit, payloadLimit }),
      within(expected, payloadLimit),
    );
    assert.deepEqual(await other.countJobs(queue), model.count(queue, Date.now()));
    const lines = HOLDS.toReversed()
      .slice(this.#below(HOLDS.length))
      .map((hold) => ({ hold, limit: 1 + this.#below(3) }));
    const blocked = model.line({ queue, status: 'blocked' });
    const first = lines.flatMap((line) =>
      blocked.filter(({ hold }) => hold === line.hold).slice(0, line.limit),
    );
    assert.deepEqual(await other.firstBlocked(queue, lines), within(first, 0));
    const records = {
      kind: this.#pick(KINDS),
      after: this.#pick([undefined, ...model.records]),
      limit: 1 + this.#below(3),
    };
    assert.deepEqual(await other.scanRecords(records), model.scanRecords(records));
  }

  async finish(): Promise<void> {
    const byId = (a: StoredJob, b: StoredJob): number => a.id.localeCompare(b.id);
    const ids = [...new Set(idsOf([...this.#history, ...this.#model.jobs]))].slice(-1000);
    const stored = await this.#pick(this.#stores).getJobs(ids, Infinity);
    assert.deepEqual(stored.sort(byId), this.#model.jobs.filter(({ id }) => ids.includes(id)).sort(byId));
  }

  async #commit(store: Store): Promise<void> {
    const model = this.#model;
    const writes = this.#writes();
    const commit = commitOf(writes, { claim: this.#below(3) === 0 ? this.#claim() : undefined });
    const reply = await store.commit(commit);
    assert.equal(reply.kind, writes.every((write) => model.holds(write)) ? 'committed' : 'conflict');
    if (reply.kind !== 'committed') return;

    const newIds = writes.flatMap((write) => (write.op === 'insert' ? write.id : []));
    const seqs = new Map(
      (newIds.length > 0 ? await store.getJobs(newIds, 0) : []).map(({ id, seq }) => [id, seq]),
    );
    for (const write of writes) model.apply(write, commit.stamp, (id) => seqs.get(id) as number);
    const seqOrder = model.jobs.map(({ seq }) => seq);
    assert.deepEqual(
      seqOrder,
      [...new Set(seqOrder)].sort((a, b) => a - b),
    );

    if (commit.claim) {
      const { ids, stale } = model.claim(commit.claim, commit.stamp, reply.now);
      const jobs = ids.map((id) => model.jobs.find((job) => job.id === id) as StoredJob);
      assert.deepEqual(
        [reply.claimed?.jobs, reply.claimed?.stale],
        [within(jobs, commit.claim.payloadLimit), stale],
      );
      if (!stale && ids.length < commit.claim.limit) {
        const times = commit.claim.sources.flatMap(({ queue }) =>
          model.line({ queue, status: 'delayed' }).map(({ at }) => at),
        );
        assert.equal(reply.claimed?.nextDueAt ?? Infinity, Math.min(...times));
      }
    }
    this.#history.push(...range(3).flatMap(() => this.#pick(model.jobs) ?? []));
  }

  /** Runs of alike writes, as real commits have, and never two to one job or record. */
  #writes(): Write[] {
    const byTarget = new Map<string, Write>();
    for (const _ of range(this.#below(4))) {
      for (const write of this.#run()) {
        byTarget.set(
          'job' in write ? write.job.id : 'id' in write ? write.id : `${write.kind} ${write.key}`,
          write,
        );
      }
    }
    return [...byTarget.values()];
  }

  #run(): Write[] {
    const model = this.#model;
    const [queue, count, choice] = [
      this.#pick(QUEUES),
      1 + this.#below(this.#pick([2, 14])),
      this.#below(10),
    ];
    if (choice < 3) {
      const { lease, ...head } = this.#head(this.#pick(['waiting', 'waiting', 'delayed', 'blocked']));
      const fields = {
        ...head,
        queue,
        rankOffset: this.#pick([0, 0, -(2 ** 42), 2 ** 45]),
        spec: this.#pick(['', '{}']),
      };
      const taken = this.#below(15) === 0 ? this.#pick(model.jobs) : undefined;
      const jobs = range(count).map(() => newJob({ ...fields, payload: this.#pick(PAYLOADS) }));
      return taken ? [...jobs, newJob({ id: taken.id })] : jobs;
    }
    if (choice < 9) {
      const fresh = model
        .line({ queue, status: this.#pick([undefined, 'reserved', 'reserved', ...JOB_STATUSES]) })
        .slice(0, count);
      const jobs = this.#below(8) === 0 ? [...fresh, ...this.#history.slice(-9, -8)] : fresh;
      if (choice < 5) return jobs.map((job) => ({ op: 'delete', job }));
      const head = {
        ...this.#head(this.#pick(JOB_STATUSES)),
        ...(this.#below(5) === 0 && { rank: this.#below(3) }),
      };
      return jobs.map((job) => update(job, head));
    }
    const [kind, key] = [this.#pick(KINDS), this.#pick([...QUEUES, 'c'])];
    const version = this.#below(6) === 0 ? this.#pick([0, 7]) : (model.record(kind, key)?.version ?? 0);
    if (version > 0 && this.#below(2) === 0) return [{ op: 'drop', kind, key, version }];
    return [{ op: 'put', kind, key, version, at: this.#below(3), value: this.#pick(PAYLOADS) }];
  }

  #head(status: JobStatus): Omit<JobHead, 'rank'> {
    const hold = status === 'blocked' ? this.#pick(HOLDS) : '';
    return {
      status,
      hold,
      at: this.#pick(TIMES),
      lease: status === 'reserved' ? 'w/1' : '',
      state: this.#pick(['', 's']),
    };
  }

  #claim(): Claim {
    const limit = 1 + this.#below(10);
    const sources = this.#pick([['a'], ['b'], ['a', 'b'], ['b', 'a']]).map((queue) => ({
      queue,
      controlVersion: this.#below(10) === 0 ? 7 : (this.#model.record(CONTROL_KIND, queue)?.version ?? 0),
      limit: this.#pick([0, 1, limit, limit]),
    }));
    return { sources, limit, lease: `w/${this.#below(1000)}`, payloadLimit: this.#pick([100, Infinity]) };
  }

  /** A Lehmer generator: the same seed gives the same trial. */
  #below(bound: number): number {
    this.#seed = (this.#seed * 48_271) % 2_147_483_647;
    return this.#seed % Math.max(1, bound);
  }

  #pick<Item>(items: readonly Item[]): Item {
    return items[this.#below(items.length)] as Item;
  }
}

function within(jobs: readonly StoredJob[], payloadLimit: number): StoredJob[] {
  return jobs.map((job) =>
    (job.payload as string).length > payloadLimit ? { ...job, payload: undefined } : job,
  );
}

export const modelCases: Cases<StoreScene> = Object.fromEntries(
  [101, 202, 303].map((seed) => [
    `the store agrees with the model over ${STEPS} random steps, seed ${seed}`,
    async ({ open }: StoreScene) => {
      const trial = new Trial([await open(), await open()], seed);
      for (const _ of range(STEPS)) await trial.step();
      await trial.finish();
    },
  ]),
);
