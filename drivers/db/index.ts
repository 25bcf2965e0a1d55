/**
 * A queue in a table of your own, through a {@link DatabaseAdapter}.
 *
 * @module jobmap/db
 */
import type { UntypedJobs } from '../../src/queue/job-map.js';
import type { JobOptions } from '../../src/queue/job-options.js';
import { QUEUE_OPTIONS, type QueueOptions } from '../../src/queue/queue-options.js';
import { checkKeys, checkName } from '../../src/values/checks.js';
import { type PlainDefaults, PlainQueue } from '../plain/plain-queue.js';
import type { AdapterJobStatus, DatabaseAdapter, JobMeta, QueueJobRecord } from './adapter.js';
import { DbDriver } from './db-driver.js';
import { Table } from './table.js';

export { PartialAddError } from '../plain/partial-add.js';
export type { PlainDefaults } from '../plain/plain-queue.js';
export type { AdapterJobStatus, DatabaseAdapter, JobMeta, QueueJobRecord };

/** The options of a job in a table of your own. */
export type DbJobOptions = Omit<JobOptions, 'queue' | 'unique' | 'group' | 'deadline'>;

/** The options of a {@link DbQueue}. */
export interface DbQueueOptions<Jobs> extends QueueOptions<Jobs> {
  /** Its rows are one queue. It is never closed. */
  adapter: DatabaseAdapter;
  defaults?: PlainDefaults<Jobs, 'queue' | 'group'> | undefined;
}

/** A queue in any database that an adapter of four methods can reach. A job's id is the one that `insertJob` gave. */
export class DbQueue<Jobs = UntypedJobs> extends PlainQueue<Jobs, DbJobOptions> {
  constructor(options: DbQueueOptions<NoInfer<Jobs>>) {
    checkKeys('DbQueue', options, ['adapter', ...QUEUE_OPTIONS]);
    const table = new Table(options.adapter);
    super(options, async (_, setup, handles) => new DbDriver(table, { setup, handles }));
  }

  /** What `getJobStatus` says. Without `releaseJob` and `failJob`, only a job's own worker can follow it past a failure. */
  async status(id: string): Promise<AdapterJobStatus | null> {
    checkName('id', id);
    return ((await this.connect()) as DbDriver).status(id);
  }
}
