import type { Engine } from './engine.js';
import { heartbeatOf, isGone, reservedJobs, WORKER_KIND, workerOf } from './recovery.js';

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

/** The live workers, with the jobs that they hold. */
export async function listWorkers(engine: Engine): Promise<WorkerInfo[]> {
  const live = await liveWorkers(engine);
  const workers = new Map(live.map((each) => [each.id, { ...each, jobCount: 0, jobs: [] as HeldJob[] }]));
  for (const queue of await engine.link.call((store) => store.listQueues())) {
    const listed = new Map<string, number>();
    for await (const page of reservedJobs(engine, queue)) {
      for (const job of page) {
        const worker = workers.get(workerOf(job));
        if (!worker) continue;
        worker.jobCount++;
        const count = listed.get(worker.id) ?? 0;
        listed.set(worker.id, count + 1);
        if (count < MAX_LISTED)
          worker.jobs.push({ id: job.id, queue, name: job.name, takenAt: new Date(job.at) });
      }
    }
  }
  return [...workers.values()];
}
