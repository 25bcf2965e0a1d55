import { UnsupportedError } from '../errors.js';
import { newStamp } from './committer.js';
import type { Engine } from './engine.js';
import type { Write } from './store.js';

/** Applies writes inside the user's transaction. Synchronous on a store whose transactions are. */
export function commitWithin(
  { link: { store } }: Engine,
  tx: unknown,
  writes: readonly Write[],
  notify: readonly string[],
): Promise<boolean> | boolean {
  if (!store.commitWithin) {
    throw new UnsupportedError(`The ${store.traits.name} back end has no transactions to join. Remove "tx".`);
  }
  return store.commitWithin(tx, { stamp: newStamp(), writes, notify });
}
