/**
 * A queue in PostgreSQL, on pg.
 *
 * @module jobmap/postgres
 */
import type { UntypedJobs } from '../../src/queue/job-map.js';
import type { StoreQueueOptions } from '../../src/queue/store-options.js';
import { StoreQueue, type TransactionalJobOptions } from '../../src/queue/store-queue.js';
import { type MigrationSqlOptions, printMigrations } from '../sql/migrations.js';
import type { DrizzleTransaction, KyselyTransaction } from '../sql/query-builders.js';
import { type PostgresSettings, type PostgresSource, postgres } from './back-end.js';
import type { PostgresClient, PostgresPool } from './client.js';
import { schemaOf } from './schema.js';

export type {
  DrizzleTransaction,
  KyselyTransaction,
  MigrationSqlOptions,
  PostgresClient,
  PostgresPool,
  PostgresSettings,
  PostgresSource,
};

/** What `tx` takes: a pg client after `BEGIN`, or a Kysely or Drizzle transaction on pg. */
export type PostgresTransaction = PostgresClient | KyselyTransaction | DrizzleTransaction;

/** The options of a {@link PostgresQueue}. */
export interface PostgresQueueOptions<Jobs>
  extends StoreQueueOptions<Jobs>,
    PostgresSettings,
    PostgresSource {}

/** A queue in a PostgreSQL database. Its namespace is a schema there. */
export class PostgresQueue<Jobs = UntypedJobs> extends StoreQueue<
  Jobs,
  TransactionalJobOptions<PostgresTransaction>
> {
  constructor(options: PostgresQueueOptions<NoInfer<Jobs>>) {
    super(postgres, options);
  }
}

/** The SQL that creates or upgrades the schema, for use with `migrate: false`. Apply it in one transaction. */
export function migrationSql(options: MigrationSqlOptions = {}): string {
  return printMigrations(options, schemaOf);
}
