import { createQueue, type StoreQueue } from 'jobmap';
import { DbQueue } from 'jobmap/db';
import { defaults } from './handlers.js';
import type { ShopJobs } from './jobs.js';

/** Any URL of `createQueue`, or `adapter:PATH` for the shop's own table in a SQLite file. */
export async function openQueue(url: string): Promise<StoreQueue<ShopJobs> | DbQueue<ShopJobs>> {
  const path = /^\s*adapter:(.+)/i.exec(url)?.[1];
  if (!path) return createQueue<ShopJobs>({ url, defaults });
  const { SqliteAdapter } = await import('./sqlite-adapter.js');
  return new DbQueue<ShopJobs>({ adapter: new SqliteAdapter(path.trim()), defaults });
}
