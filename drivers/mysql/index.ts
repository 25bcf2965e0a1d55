/**
 * A queue in MySQL or MariaDB, on mysql2.
 *
 * @module jobmap/mysql
 */
import type { UntypedJobs } from '../../src/queue/job-map.js';
import type { StoreQueueOptions } from '../../src/queue/store-options.js';
import { StoreQueue, type TransactionalJobOptions } from '../../src/queue/store-queue.js';
import { checkBoolean, checkKeys } from '../../src/values/checks.js';
import { type MigrationSqlOptions, printMigrations } from '../sql/migrations.js';
import type { DrizzleTransaction, KyselyTransaction } from '../sql/query-builders.js';
import { type MysqlSettings, type MysqlSource, mysql } from './back-end.js';
import type { MysqlConnection, MysqlPool } from './client.js';
import { schemaOf } from './schema.js';

export type {
  DrizzleTransaction,
  KyselyTransaction,
  MigrationSqlOptions,
  MysqlConnection,
  MysqlPool,
  MysqlSettings,
  MysqlSource,
};

/** What `tx` takes: a mysql2 connection after `beginTransaction`, or a Kysely or Drizzle transaction on mysql2. */
export type MysqlTransaction = MysqlConnection | KyselyTransaction | DrizzleTransaction;

/** The options of a {@link MysqlQueue}. */
export interface MysqlQueueOptions<Jobs> extends StoreQueueOptions<Jobs>, MysqlSettings, MysqlSource {}

/** A queue in a MySQL or MariaDB database. Its namespace starts the names of its tables. */
export class MysqlQueue<Jobs = UntypedJobs> extends StoreQueue<
  Jobs,
  TransactionalJobOptions<MysqlTransaction>
> {
  constructor(options: MysqlQueueOptions<NoInfer<Jobs>>) {
    super(mysql, options);
  }
}

/** The options of {@link migrationSql}. */
export interface MysqlMigrationSqlOptions extends MigrationSqlOptions {
  /**
   * Whether to set a `DELIMITER`, which the `mysql` program needs around a procedure. Turn it off to
   * send the script through a driver, with `multipleStatements`. Default `true`.
   */
  delimiter?: boolean | undefined;
}

/** The SQL that creates or upgrades the tables and their procedure, for use with `migrate: false`. */
export function migrationSql(options: MysqlMigrationSqlOptions = {}): string {
  checkKeys('migrationSql', options, ['namespace', 'from', 'delimiter']);
  const { delimiter = true, ...others } = options;
  if (!checkBoolean('delimiter', delimiter)) return printMigrations(others, schemaOf);
  return `DELIMITER //\n\n${printMigrations(others, schemaOf, '//')}\nDELIMITER ;\n`;
}
