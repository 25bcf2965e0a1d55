/**
 * A queue in a SQLite file, on better-sqlite3.
 *
 * @module jobmap/sqlite
 */
import type { UntypedJobs } from '../../src/queue/job-map.js';
import type { StoreQueueOptions } from '../../src/queue/store-options.js';
import { StoreQueue, type TransactionalJobOptions } from '../../src/queue/store-queue.js';
import { type MigrationSqlOptions, printMigrations } from '../sql/migrations.js';
import { type SqliteSettings, type SqliteSource, sqlite } from './back-end.js';
import type { SqliteDatabase } from './database.js';
import { schemaOf } from './schema.js';

export type { MigrationSqlOptions, SqliteDatabase, SqliteSettings, SqliteSource };

/** The options of a {@link SqliteQueue}. */
export interface SqliteQueueOptions<Jobs> extends StoreQueueOptions<Jobs>, SqliteSettings, SqliteSource {}

/** A queue in a SQLite file, which many queues and many processes on one host may share. */
export class SqliteQueue<Jobs = UntypedJobs> extends StoreQueue<
  Jobs,
  TransactionalJobOptions<SqliteDatabase>
> {
  constructor(options: SqliteQueueOptions<NoInfer<Jobs>> = {}) {
    super(sqlite, options);
  }
}

/** The SQL that creates or upgrades the tables, for use with `migrate: false`. */
export function migrationSql(options: MigrationSqlOptions = {}): string {
  return printMigrations(options, schemaOf);
}
