import type { Pool, PoolConfig } from 'pg';
import { missingPackage, StoreError } from '../../src/errors.js';
import { migrateServer } from '../sql/server-migrations.js';
import { DEADLINE_MS, type Run, Sessions } from '../sql/sessions.js';
import type { PostgresPool } from './client.js';
import { type ClientMaker, lenderOf } from './connections.js';
import { PostgresStore } from './postgres-store.js';
import { schemaOf } from './schema.js';

/** The checked options of a PostgreSQL queue. */
export interface PostgresTarget {
  readonly source: string | PostgresPool;
  readonly directUrl: string | undefined;
  readonly migrate: boolean;
}

const OWN_POOL: PoolConfig = {
  max: 5,
  connectionTimeoutMillis: DEADLINE_MS,
  keepAlive: true,
  allowExitOnIdle: true,
  fallback_application_name: 'jobmap',
};

export async function openPostgres(
  { source, directUrl, migrate }: PostgresTarget,
  namespace: string,
): Promise<PostgresStore> {
  const isOwn = typeof source === 'string';
  const pool = isOwn ? new (await loadPool())({ ...OWN_POOL, connectionString: source }) : source;
  const { Client, options } = pool as unknown as ClientMaker;
  const direct = { Client, options: directUrl ? { ssl: options.ssl, connectionString: directUrl } : options };
  const sessions = new Sessions(lenderOf(pool, isOwn));
  try {
    const database = await sessions.useWithin(DEADLINE_MS, checkDatabase);
    const schema = schemaOf(namespace);
    await migrateServer(sessions, schema, migrate);
    return new PostgresStore(sessions, direct, schema, database);
  } catch (error) {
    await sessions.close();
    throw error;
  }
}

async function loadPool(): Promise<typeof Pool> {
  try {
    return (await import('pg')).default.Pool;
  } catch (error) {
    throw missingPackage('pg', error);
  }
}

/** Gives the database's name, if it can store any text. */
async function checkDatabase(run: Run): Promise<string> {
  const [name, encoding] = (await run('SELECT current_database(), getdatabaseencoding()')).rows[0] ?? [];
  if (encoding === 'UTF8' || encoding === 'SQL_ASCII') return String(name);
  throw new StoreError(
    'STORE_REFUSED',
    `The database "${name}" has the encoding ${encoding}, which cannot hold every payload or error. Use one made with ENCODING 'UTF8'.`,
  );
}
