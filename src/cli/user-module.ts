import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { messageOf } from '../errors.js';
import { isQueue } from '../queue/backstage.js';
import type { StoreQueue } from '../queue/store-queue.js';
import { Failure } from './exit.js';

/** The queue that a module exports: as its default, as `queue`, or as its only one. */
export async function loadQueue(path: string): Promise<StoreQueue> {
  const file = resolve(path);
  if (!existsSync(file)) throw new Failure('usage', `There is no module at ${file}.`);
  let loaded: Record<string, unknown>;
  try {
    if (/\.[cm]?tsx?$/i.test(file)) {
      (await import('tsx/cjs/api')).register();
      (await import('tsx/esm/api')).register();
    }
    loaded = await import(pathToFileURL(file).href);
  } catch (error) {
    throw new Failure(
      'failed',
      `${path} did not load. ${(error as Error | null)?.stack ?? messageOf(error)}`,
    );
  }
  // The exports of a CommonJS module come as its default.
  const exported: Record<string, unknown> = isQueue(loaded.default)
    ? loaded
    : { ...loaded, ...Object(loaded.default) };
  const all = [...new Set(Object.values(exported).filter(isQueue))];
  const queue = [exported.default, exported.queue].find(isQueue) ?? (all.length === 1 ? all[0] : undefined);
  if (queue) return queue as StoreQueue;
  const found = all.length > 0 ? 'several queues' : 'no queue';
  throw new Failure('usage', `${path} exports ${found}. Write: export default queue`);
}
