import type { Link } from './link.js';
import { GROUP_HOLD, type JobCursor, type JobStatus, type StoredJob } from './store.js';
import { priorityOf, rankOf } from './transitions.js';

const FRONT = 100;
const MAX_READS = 20;

/**
 * For how long the queue's oldest waiting job has been due, or 0 if none waits. No index is by age,
 * but within a priority and a group jobs run in order, so it reads the front of each.
 */
export async function oldestWaitMs(link: Link, queue: string): Promise<number> {
  const scan = (status: JobStatus, limit: number, after?: JobCursor): Promise<StoredJob[]> =>
    link.call((store) => store.scanJobs({ queue, status, after, descending: false, limit, payloadLimit: 0 }));

  const fronts = async (status: JobStatus, holds: string): Promise<StoredJob[]> => {
    const found: StoredJob[] = [];
    let after = { hold: holds, place: Number.MIN_SAFE_INTEGER, seq: 0, id: '' };
    for (let reads = 0; reads < MAX_READS; reads++) {
      const page = (await scan(status, FRONT, after)).filter(({ hold }) => hold.startsWith(holds));
      found.push(...page);
      const last = page[FRONT - 1];
      if (!last) break;
      after = { ...after, hold: last.hold, place: rankOf(priorityOf(last) - 1, 0) };
    }
    return found;
  };

  const jobs = await Promise.all([fronts('waiting', ''), fronts('blocked', GROUP_HOLD), scan('delayed', 1)]);
  const now = link.now();
  return jobs.flat().reduce((longest, { at }) => Math.max(longest, now - at), 0);
}
