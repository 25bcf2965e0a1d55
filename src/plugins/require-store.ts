import { UnsupportedError } from '../errors.js';
import { StoreQueue } from '../queue/store-queue.js';

/** The queue, if it is on a store. `who` starts the sentence of the error. */
export function requireStore(queue: object, who: string): StoreQueue {
  // Its members do not tell: `createQueue` gives other back ends the same ones, which refuse.
  if (queue instanceof StoreQueue) return queue;
  throw new UnsupportedError(`${who} needs a store, such as Redis or PostgreSQL.`);
}
