import { type Route, route } from '../../server/http/route.js';
import type { Hub } from '../../server/hub.js';
import { holderOf } from '../../server/ojs/leases.js';
import { listWorkers } from '../../server/ojs/roster.js';
import { type HeldJob, heldJobs } from '../../store/workers.js';
import type { WorkerRow } from '../wire.js';

const SHOWN_JOBS = 8;

function longestHeld(jobs: readonly HeldJob[]): WorkerRow['jobs'] {
  return jobs
    .map((job) => ({ ...job, takenAt: +job.takenAt }))
    .sort((a, b) => a.takenAt - b.takenAt)
    .slice(0, SHOWN_JOBS);
}

async function ownWorkers(hub: Hub): Promise<WorkerRow[]> {
  return (await hub.queue.listWorkers()).map(({ startedAt, seenAt, isSilent, jobs, ...worker }) => ({
    ...worker,
    startedAt: startedAt?.getTime(),
    seenAt: +seenAt,
    state: isSilent ? 'silent' : 'live',
    jobs: longestHeld(jobs),
  }));
}

/** Those that send heartbeats over the Open Job Spec. */
async function remoteWorkers(hub: Hub): Promise<WorkerRow[]> {
  const workers = await listWorkers(hub);
  const held = workers.length > 0 ? await heldJobs(hub.engine, holderOf) : undefined;
  return workers.map(({ id, queues = [], hostname, beatAt }) => {
    const { jobCount = 0, jobs = [] } = held?.get(id) ?? {};
    return { id, queues, host: hostname, seenAt: beatAt, state: 'remote', jobCount, jobs: longestHeld(jobs) };
  });
}

export const workerRoutes: Route[] = [
  route('GET /dashboard/workers', {
    handle: async ({ hub }) => (await Promise.all([ownWorkers(hub), remoteWorkers(hub)])).flat(),
  }),
];
