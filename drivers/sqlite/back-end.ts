import type { BackEnd } from '../../src/store/back-end.js';
import { checkChoice, wrong } from '../../src/values/checks.js';
import { pathOf, whichOf } from '../../src/values/url.js';
import { readMigrate, type SqlSettings } from '../sql/migrations.js';
import { isDatabase, type SqliteDatabase } from './database.js';

/** The settings of a SQLite queue. */
export interface SqliteSettings extends SqlSettings {
  /**
   * What an accepted job survives. `'power-loss'`, the default, syncs every commit to the disk.
   * `'process-crash'` adds single jobs faster, and may lose the latest if the machine goes down.
   */
  durability?: 'power-loss' | 'process-crash' | undefined;
}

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
  options: [...SOURCES, 'durability', 'migrate'],
  prepare(options) {
    const source = SOURCES.some((key) => key in options) ? sourceOf(options) : './jobmap.db';
    const durability = checkChoice('durability', options.durability ?? 'power-loss', [
      'power-loss',
      'process-crash',
    ]);
    const synchronous = durability === 'power-loss' ? 'FULL' : 'NORMAL';
    const migrate = readMigrate(options);
    return async (namespace) =>
      (await import('./open.js')).openSqlite({ source, synchronous, migrate }, namespace);
  },
};

function sourceOf(options: SqliteSource): string | SqliteDatabase {
  const { url, path, database } = options;
  const key = whichOf(options, SOURCES);
  if (key === 'url') return pathOf(url, 'sqlite');
  if (key === 'path' && typeof path === 'string' && path.trim() !== '') return path.trim();
  if (key === 'path') throw wrong('path', 'the path of a file', path);
  if (!isDatabase(database)) throw wrong('database', 'a better-sqlite3 Database', database);
  return database;
}
