import type { Engine } from './engine.js';
import { type Criteria, search } from './listing.js';
import { trimAll } from './retention.js';
import type { JobStatus, StoredJob, Write } from './store.js';
import { finish, isFinished, replay, stateOf } from './transitions.js';

const BULK_PAGE = 500;

/** Cancels a job that has not ended, and gives it as it was. */
export async function cancelJob(
  engine: Engine,
  id: string,
  payloadLimit: number,
): Promise<StoredJob | undefined> {
  const job = await change(engine, id, payloadLimit, (job) =>
    isFinished(job.status)
      ? undefined
      : finish(job, 'cancelled', stateOf(job), engine.link.now(), engine.kept),
  );
  if (job) engine.finished(job, 'cancelled', stateOf(job));
  return job;
}

export async function removeJob(engine: Engine, id: string): Promise<boolean> {
  return (await change(engine, id, 0, (job) => ({ op: 'delete', job }))) !== undefined;
}

export async function replayJob(engine: Engine, id: string): Promise<boolean> {
  const now = engine.link.now();
  return (
    (await change(engine, id, 0, (job) => (job.status === 'failed' ? replay(job, now) : undefined))) !==
    undefined
  );
}

/** Replays the matching failed jobs, each once, even if it fails again meanwhile. */
export async function replayJobs(engine: Engine, queue: string, criteria: Criteria): Promise<number> {
  const { link } = engine;
  const finishedBefore = Math.min(criteria.finishedBefore ?? Infinity, link.now() + 1);
  return changeAll(engine, queue, { ...criteria, statuses: ['failed'], finishedBefore }, (job) =>
    replay(job, link.now()),
  );
}

/** Removes the jobs of a status that ended before the time, or if they have not ended, were added before it. */
export function purgeJobs(engine: Engine, queue: string, status: JobStatus, before: number): Promise<number> {
  if (isFinished(status)) return trimAll(engine, { queue, status, before, keep: 0 });
  return changeAll(engine, queue, { statuses: [status], createdBefore: before }, (job) => ({
    op: 'delete',
    job,
  }));
}

/** Reads a job and writes what `decide` makes of it, again if it changed in between. Gives the job if it wrote. */
async function change(
  engine: Engine,
  id: string,
  payloadLimit: number,
  decide: (job: StoredJob) => Write | undefined,
): Promise<StoredJob | undefined> {
  for (;;) {
    const job = await engine.link.getJob(id, payloadLimit);
    const write = job && decide(job);
    if (!write) return undefined;
    if (!(await engine.committer.commit({ writes: [write], notify: [job.queue] }))) continue;
    if (job.status === 'reserved') engine.recall();
    return job;
  }
}

/** A job that changes between being found and written is passed over. */
async function changeAll(
  { link, committer }: Engine,
  queue: string,
  criteria: Criteria,
  decide: (job: StoredJob) => Write,
): Promise<number> {
  let changed = 0;
  for await (const matches of search(link, { queue, criteria, descending: false, pageSize: BULK_PAGE })) {
    const commits = matches.map(({ job }) => committer.commit({ writes: [decide(job)], notify: [queue] }));
    changed += (await Promise.all(commits)).filter(Boolean).length;
  }
  return changed;
}
