import { existsSync } from 'node:fs';
import { missingPackage } from '../../src/errors.js';
import { fullPath } from '../local/full-path.js';
import { noStoreAt } from '../local/settings.js';
import { needsUpgrade, upgradeFrom } from '../sql/migrations.js';
import { Connection } from './connection.js';
import type { SqliteConstructor, SqliteDatabase } from './database.js';
import { storeError } from './errors.js';
import { type Schema, schemaOf } from './schema.js';
import { SqliteStore } from './sqlite-store.js';

/** The checked options of a SQLite queue. */
export interface SqliteTarget {
  readonly source: string | SqliteDatabase;
  readonly synchronous: 'FULL' | 'NORMAL';
  readonly migrate: boolean;
  readonly create: boolean;
}

export async function openSqlite(
  { source, synchronous, migrate, create }: SqliteTarget,
  namespace: string,
): Promise<SqliteStore> {
  const isOwn = typeof source === 'string';
  const path = isOwn ? fileOf(source) : '';
  if (isOwn && !create && !existsSync(path)) throw noStoreAt(path);
  const Database = isOwn ? await loadClient() : undefined;
  let database: SqliteDatabase | undefined;
  try {
    database = Database ? new Database(path, { timeout: 0 }) : (source as SqliteDatabase);
    const connection = new Connection(database, isOwn, synchronous);
    const schema = schemaOf(namespace);
    const isDue = (): boolean =>
      needsUpgrade(formatOf(connection, schema), schema.migrations, migrate, connection.file);
    // The user's open transaction is no reason to wait, unless tables are to be made.
    const mustMigrate = database.inTransaction ? isDue() : await connection.whenFree(isDue);
    if (isOwn) await connection.whenFree(() => configure(connection.database, synchronous));
    if (mustMigrate) await connection.transaction(() => isDue() && upgrade(connection, schema));
    return new SqliteStore(connection, schema);
  } catch (error) {
    if (isOwn) database?.close();
    throw storeError(error, path);
  }
}

function fileOf(path: string): string {
  return path === ':memory:' ? path : fullPath(path);
}

async function loadClient(): Promise<SqliteConstructor> {
  try {
    const { default: Database } = await import('better-sqlite3');
    // The package loads its native part only now, and that is what is missing when its build was skipped.
    new Database(':memory:').close();
    return Database;
  } catch (error) {
    throw missingPackage('better-sqlite3', error);
  }
}

function configure(database: SqliteDatabase, synchronous: string): void {
  database.exec(`
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = ${synchronous};
    PRAGMA fullfsync = ${synchronous === 'FULL'};
    PRAGMA temp_store = MEMORY;
    PRAGMA wal_autocheckpoint = 4000;
    PRAGMA journal_size_limit = ${64 * 2 ** 20};
  `);
}

function formatOf({ statements }: Connection, { format }: Schema): number {
  const exists = statements.value(
    "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ?",
    format.slice(1, -1),
  );
  return exists ? (statements.value<number>(`SELECT max(version) FROM ${format}`) ?? 0) : 0;
}

function upgrade(connection: Connection, schema: Schema): true {
  for (const statement of upgradeFrom(formatOf(connection, schema), schema.migrations, schema.format)) {
    connection.database.exec(statement);
  }
  return true;
}
