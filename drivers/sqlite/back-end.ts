import type { BackEnd } from '../../src/store/back-end.js';
import { wrong } from '../../src/values/checks.js';
import { pathOf, whichOf } from '../../src/values/url.js';
import { type LocalSettings, readCreate, readDurability, readPath } from '../local/settings.js';
import { readMigrate, type SqlSettings } from '../sql/migrations.js';
import { isDatabase, type SqliteDatabase } from './database.js';

/** The settings of a SQLite queue. */
export interface SqliteSettings extends SqlSettings, LocalSettings {}

/** Where a SQLite queue is. Give one of these, or none for `./jobmap.db`. */
export interface SqliteSource {
  /** `sqlite:PATH`. */
  url?: string | undefined;
  /** The file, which is made if need be. Its folder must exist. */
  path?: string | undefined;
  /** Your own better-sqlite3 connection, which the queue never closes. */
  database?: SqliteDatabase | undefined;
}

const SOURCES = ['url', 'path', 'database'] as const;

export const sqlite: BackEnd<SqliteSettings & SqliteSource> = {
  name: 'SQLite',
  options: [...SOURCES, 'durability', 'create', 'migrate'],
  prepare(options) {
    const source = SOURCES.some((key) => key in options) ? sourceOf(options) : './jobmap.db';
    const synchronous = readDurability(options) === 'power-loss' ? 'FULL' : 'NORMAL';
    const migrate = readMigrate(options);
    const create = readCreate(options);
    return async (namespace) =>
      (await import('./open.js')).openSqlite({ source, synchronous, migrate, create }, namespace);
  },
};

function sourceOf(options: SqliteSource): string | SqliteDatabase {
  const { url, path, database } = options;
  const key = whichOf(options, SOURCES);
  if (key === 'url') return pathOf(url, 'sqlite');
  if (key === 'path') return readPath(path, 'file');
  if (!isDatabase(database)) throw wrong('database', 'a better-sqlite3 Database', database);
  return database;
}
