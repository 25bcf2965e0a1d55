// What the tests that both SQL servers share need to know of each.
import { drizzle as drizzleMysql } from 'drizzle-orm/mysql2';
import { drizzle as drizzlePostgres } from 'drizzle-orm/node-postgres';
import { Kysely, MysqlDialect, PostgresDialect } from 'kysely';
import mysql2 from 'mysql2/promise';
import pg from 'pg';
import { mysql } from '../../drivers/mysql/back-end.js';
import { MysqlQueue, migrationSql as mysqlSql } from '../../drivers/mysql/index.js';
import { postgres } from '../../drivers/postgres/back-end.js';
import { PostgresQueue, migrationSql as postgresSql } from '../../drivers/postgres/index.js';

export const postgresKit = {
  backEnd: postgres,
  Queue: PostgresQueue,
  migrationSql: postgresSql,
  table: (namespace, name) => `"${namespace}".${name}`,
  pool: (connectionString, max = 10) => new pg.Pool({ connectionString, max }),
  connect: (pool) => pool.connect(),
  kysely: (pool) => new Kysely({ dialect: new PostgresDialect({ pool }) }),
  drizzle: (pool) => drizzlePostgres(pool),
  loginQuery: '',
  createUser: (user, password) => `CREATE ROLE ${user} LOGIN PASSWORD '${password}'`,
  grant: (namespace, user) => `GRANT USAGE ON SCHEMA ${namespace} TO ${user};
    GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA ${namespace} TO ${user};
    GRANT USAGE ON ALL SEQUENCES IN SCHEMA ${namespace} TO ${user}`,
  hasLockWait: async ({ sql }) => (await sql('SELECT 1 FROM pg_locks WHERE NOT granted')).length > 0,
};

export const mysqlKit = {
  backEnd: mysql,
  Queue: MysqlQueue,
  migrationSql: (options) => mysqlSql({ ...options, delimiter: false }),
  table: (namespace, name) => `\`${namespace}_${name}\``,
  pool: (uri, connectionLimit = 10) => mysql2.createPool({ uri, connectionLimit }),
  connect: (pool) => pool.getConnection(),
  kysely: (pool) => new Kysely({ dialect: new MysqlDialect({ pool: pool.pool }) }),
  drizzle: (pool) => drizzleMysql(pool),
  // MySQL's default login needs TLS or the server's key.
  loginQuery: '?allowPublicKeyRetrieval=true',
  createUser: (user, password) =>
    `CREATE USER ${user} IDENTIFIED BY '${password}'; GRANT SELECT ON app.* TO ${user}`,
  grant: (_namespace, user) => `GRANT SELECT, INSERT, UPDATE, DELETE, EXECUTE ON app.* TO ${user}`,
  hasLockWait: async ({ sql }) =>
    (await sql("SHOW STATUS LIKE 'Innodb_row_lock_current_waits'"))[0].Value > 0,
};
