import { StoreError } from '../errors.js';
import type { Link } from './link.js';

/** The kind and key of the record that a namespace has while jobs are being moved from it or to it. */
export const FENCE = 'move';

/** Until a move has ended, each store has only some of the jobs and records, which make sense only together. */
export async function requireUnfenced(link: Link): Promise<void> {
  if (!(await link.getRecord(FENCE, FENCE))) return;
  throw new StoreError(
    'STORE_UNAVAILABLE',
    'Jobs are being moved from or to this store. If "jobmap move" was interrupted, run it again.',
  );
}
