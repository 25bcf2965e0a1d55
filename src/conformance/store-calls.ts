import assert from 'node:assert/strict';
import { newStamp } from '../store/committer.js';
import type {
  Claim,
  Claimed,
  Commit,
  CommitReply,
  InsertJob,
  JobHead,
  Store,
  StoredJob,
  UpdateJob,
  Write,
} from '../store/store.js';
import { newId } from '../values/id.js';

/** Opens connections to one empty namespace, or with a name, to another. */
export interface StoreScene {
  open(otherNamespace?: string): Promise<Store>;
}

/** A waiting job for the queue `q`. */
export function newJob(fields: Partial<InsertJob> = {}): InsertJob {
  const body = { id: newId(), queue: 'q', name: 'job', spec: '', payload: '{}' };
  return { op: 'insert', ...body, status: 'waiting', hold: '', rankOffset: 0, at: 1, state: '', ...fields };
}

export function update(job: StoredJob, head: Partial<JobHead>): UpdateJob {
  const { status, hold, rank, at, lease, state } = job;
  return { op: 'update', job, status, hold, rank, at, lease, state, ...head };
}

/** A commit by a caller of its own. */
export function commitOf(writes: readonly Write[], fields: Partial<Commit> = {}): Commit {
  return { stamp: newStamp(), caller: newId(), sequence: 1, writes, notify: [], ...fields };
}

export async function write(store: Store, ...writes: Write[]): Promise<CommitReply['kind']> {
  return (await store.commit(commitOf(writes))).kind;
}

export function claimOf(limit: number, fields: Partial<Claim> = {}): Claim {
  return {
    sources: [{ queue: 'q', controlVersion: 0, limit }],
    limit,
    lease: `${newId()}/1`,
    payloadLimit: Infinity,
    ...fields,
  };
}

export async function claim(store: Store, request: Claim, writes: readonly Write[] = []): Promise<Claimed> {
  const reply = await store.commit(commitOf(writes, { claim: request }));
  assert.ok(reply.kind === 'committed' && reply.claimed);
  return reply.claimed;
}

export async function read(store: Store, id: string): Promise<StoredJob> {
  const [job] = await store.getJobs([id], Infinity);
  assert.ok(job, `Job ${id} is not stored.`);
  return job;
}

export function idsOf(jobs: readonly { id: string }[]): string[] {
  return jobs.map(({ id }) => id);
}
