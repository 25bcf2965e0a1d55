import { OptionError, QueueError } from '../errors.js';
import { PLUGIN_KIND } from '../queue/records.js';
import { SWEEP_KIND } from '../store/attendance.js';
import { FENCE } from '../store/fence.js';
import { WORKER_KIND } from '../store/recovery.js';
import type { Store } from '../store/store.js';
import { WAITER_KIND } from '../store/waiters.js';
import { newId } from '../values/id.js';
import { carryJobs } from './jobs.js';
import { carryRecords } from './records.js';
import { Side } from './side.js';

/** What one run of a move has done. */
export interface Moved {
  jobs: number;
  records: number;
  /** The sets of plugin records that stay in the source, because the target has its own. */
  setsLeft: string[];
  /** False if jobs were still being added to the source at the end. */
  isComplete: boolean;
}

/** These records are about the processes of one store. */
const LOCAL_KINDS: readonly string[] = [FENCE, WORKER_KIND, WAITER_KIND, SWEEP_KIND];
/** Later passes carry what was added meanwhile, by processes that were open before the move. */
const MAX_PASSES = 4;

/**
 * Carries the unfinished and failed jobs of a namespace to another store, with all its records. Both
 * are fenced from the first write to the last, so it can be stopped anywhere and run again.
 */
export async function moveJobs(from: Store, to: Store, onProgress: (moved: Moved) => void): Promise<Moved> {
  const [source, target] = [new Side(from, 'source'), new Side(to, 'target')];
  const requireNoWorkers = (): Promise<unknown> =>
    Promise.all([source.requireNoWorkers(), target.requireNoWorkers()]);
  await requireNoWorkers();
  const { id, ownKinds } = await raiseFences(source, target);
  const moved: Moved = { jobs: 0, records: 0, setsLeft: [], isComplete: false };
  const tally = async (what: 'jobs' | 'records', batches: AsyncIterable<number>): Promise<void> => {
    for await (const count of batches) {
      moved[what] += count;
      onProgress(moved);
    }
  };

  for (let pass = 0; pass < MAX_PASSES && !moved.isComplete; pass++) {
    // A worker may have started just before the fences rose.
    await requireNoWorkers();
    const before = moved.jobs + moved.records;
    for (const queue of await source.link.call((store) => store.listQueues()))
      await tally('jobs', carryJobs(source, target, queue));
    moved.setsLeft = [];
    for (const kind of await kindsOf(source)) {
      if (ownKinds.includes(kind)) moved.setsLeft.push(kind.slice(PLUGIN_KIND.length));
      else await tally('records', carryRecords(source, target, kind));
    }
    moved.isComplete = moved.jobs + moved.records === before;
  }

  await source.raiseFence({ id });
  await target.liftFence();
  await source.liftFence();
  return moved;
}

/** Lets queues use a store whose move cannot be completed, and tells whether it had one. */
export async function abandonMove(store: Store): Promise<boolean> {
  const side = new Side(store, 'source');
  if (!(await side.readFence())) return false;
  await side.liftFence();
  return true;
}

/** The source's fence rises first and falls last, so the target never has one that its source does not know. */
async function raiseFences(source: Side, target: Side): Promise<{ id: string; ownKinds: readonly string[] }> {
  const [left, met] = [await source.readFence(), await target.readFence()];
  const id = left?.id ?? newId();
  if (left?.role === 'target' || (met ? met.id !== id : left?.isBound)) {
    throw new QueueError(
      'INVALID_STATE',
      'An interrupted move had another source or target. Run that one again. If its other store is lost, use "jobmap move --abandon".',
    );
  }
  await source.raiseFence({ ...left, id });
  // Two URLs can name one store in many ways. This way none is missed.
  if ((await target.readFence())?.role === 'source') {
    if (!left?.isBound) await source.liftFence();
    throw new OptionError('The source and the target are the same store and namespace.');
  }
  const ownKinds = met?.ownKinds ?? (await kindsOf(target)).filter((kind) => kind.startsWith(PLUGIN_KIND));
  await target.raiseFence({ id, ownKinds });
  await source.raiseFence({ id, isBound: true });
  return { id, ownKinds };
}

/** The kinds of which a store has a record that is not about its processes. */
async function kindsOf({ link }: Side): Promise<string[]> {
  const kinds: string[] = [];
  for (const kind of await link.call((store) => store.listKinds())) {
    if (LOCAL_KINDS.includes(kind)) continue;
    if ((await link.call((store) => store.scanRecords({ kind, limit: 1 }))).length > 0) kinds.push(kind);
  }
  return kinds;
}
