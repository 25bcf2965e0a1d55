import type { Engine } from './engine.js';
import { heartbeatOf, isGone, reservedJobs, WORKER_KIND, workerOf } from './recovery.js';
import type { StoredJob } from './store.js';

/** A job that a worker is running, or has fetched ahead. */
export interface HeldJob {
  readonly id: string;
  readonly queue: string;
  readonly name: string;
  readonly takenAt: Date;
}

/** The workers of one queue object, which share a heartbeat. */
export interface WorkerInfo {
  readonly id: string;
  readonly queues: readonly string[];
  /** Missing on a runtime that has no host name or process id. */
  readonly host: string | undefined;
  readonly pid: number | undefined;
  readonly startedAt: Date | undefined;
  readonly seenAt: Date;
  /** It has missed its heartbeats, yet is not known to be gone. Its event loop may be blocked. */
  readonly isSilent: boolean;
  readonly jobCount: number;
  /** The 100 that it has held longest in each queue. */
  readonly jobs: readonly HeldJob[];
}

const MAX_LISTED = 100;

/** The workers that are not known to be gone, oldest first, without reading any job. */
export async function liveWorkers(engine: Engine): Promise<Omit<WorkerInfo, 'jobCount' | 'jobs'>[]> {
  const { link } = engine;
  const workers = await Promise.all(
    (await link.allRecords(WORKER_KIND)).map(async (record) => {
      const { queues = [], host, pid, startedAt, staleMs } = heartbeatOf(record);
      if (queues.length === 0 || (await isGone(engine, record))) return [];
      return {
        id: record.key,
        queues,
        host,
        pid,
        startedAt: startedAt === undefined ? undefined : new Date(startedAt),
        seenAt: new Date(record.at),
        isSilent: link.now() - record.at > staleMs,
      };
    }),
  );
  return workers.flat().sort((a, b) => (a.id < b.id ? -1 : 1));
}

/** The reserved jobs of all queues, by their holder. */
export async function heldJobs(
  engine: Engine,
  holderOf: (job: StoredJob) => string | undefined,
): Promise<Map<string | undefined, { jobCount: number; jobs: HeldJob[] }>> {
  const holders = new Map<string | undefined, { jobCount: number; jobs: HeldJob[] }>();
  for (const queue of await engine.link.call((store) => store.listQueues())) {
    for await (const page of reservedJobs(engine, queue)) {
      for (const job of page) {
        const holder = holderOf(job);
        const held = holders.get(holder) ?? { jobCount: 0, jobs: [] };
        holders.set(holder, held);
        held.jobCount++;
        if (held.jobs.at(-MAX_LISTED)?.queue !== queue)
          held.jobs.push({ id: job.id, queue, name: job.name, takenAt: new Date(job.at) });
      }
    }
  }
  return holders;
}

/** The live workers, with the jobs that they hold. */
export async function listWorkers(engine: Engine): Promise<WorkerInfo[]> {
  const [workers, held] = await Promise.all([liveWorkers(engine), heldJobs(engine, workerOf)]);
  return workers.map((worker) => ({ ...worker, jobCount: 0, jobs: [], ...held.get(worker.id) }));
}
