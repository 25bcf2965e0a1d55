import { claimantOf } from '../limits/seats.js';
import { Holding } from '../store/claimer.js';
import type { StoredJob } from '../store/store.js';

/** A job that was lent, as read back from the store. So any server can end it, whichever claimed it. */
export function holdingOf(job: StoredJob): Holding {
  const holding = new Holding(job, job.payload ?? '');
  holding.isWatched = true;
  holding.watch = claimantOf(holding);
  return holding;
}
