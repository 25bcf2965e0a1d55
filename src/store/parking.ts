import type { Engine } from './engine.js';
import { PAGE } from './link.js';
import type { StoredJob, UpdateJob } from './store.js';
import { HANDLER_HOLD, move } from './transitions.js';

/** The writes that bring parked jobs back, and the names that have more. */
export interface Unparking {
  readonly writes: UpdateJob[];
  readonly stillParked: string[];
}

/** Finds the jobs that wait for a handler, as many of each name as there is room for. */
export async function findParked(
  { link }: Engine,
  queues: readonly string[],
  roomFor: (name: string) => number,
): Promise<Unparking> {
  const found: Unparking = { writes: [], stillParked: [] };
  for (const queue of queues) {
    const read = (hold: string, place: number, limit: number): Promise<StoredJob[]> => {
      const after = { hold, place, seq: 0, id: '' };
      return link.call((store) =>
        store.scanJobs({ queue, status: 'blocked', after, descending: false, limit, payloadLimit: 0 }),
      );
    };
    // One read finds each name, however many jobs are parked under the one before.
    let [first] = await read(HANDLER_HOLD, 0, 1);
    while (first?.hold.startsWith(HANDLER_HOLD)) {
      const { hold, name } = first;
      const room = Math.min(PAGE - 1, roomFor(name));
      const page = room > 0 ? await read(hold, Number.MIN_SAFE_INTEGER, room + 1) : [first];
      const parked = page.filter((job) => job.hold === hold);
      for (const job of parked.slice(0, room)) found.writes.push(move(job, 'waiting', job.at, job.state));
      if (parked.length > room) found.stillParked.push(name);
      [first] = await read(hold, Number.MAX_SAFE_INTEGER, 1);
    }
  }
  return found;
}
