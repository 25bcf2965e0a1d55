import { OptionError } from '../../src/errors.js';
import type { BackEnd } from '../../src/store/back-end.js';
import { whichOf } from '../../src/values/url.js';
import { readMigrate, type SqlSettings } from '../sql/migrations.js';
import { readServerUrl } from '../sql/server-url.js';
import { isPool, type PostgresPool } from './client.js';

/** The settings of a PostgreSQL queue. */
export interface PostgresSettings extends SqlSettings {
  /**
   * Behind a pooler such as PgBouncer: a URL that reaches the same database without it. A queue with
   * workers opens one connection there, for wake-ups and quick recovery from crashes. Default: none.
   */
  directUrl?: string | undefined;
}

/** Where a PostgreSQL queue is. Give one of these. */
export interface PostgresSource {
  /** `postgres://user:password@host:port/database`, with any parameters that pg reads. */
  url?: string | undefined;
  /** Your own pg `Pool`, which the queue never ends. */
  pool?: PostgresPool | undefined;
}

const SOURCES = ['url', 'pool'] as const;
const SCHEMES = ['postgres', 'postgresql'];

export const postgres: BackEnd<PostgresSettings & PostgresSource> = {
  name: 'PostgreSQL',
  options: [...SOURCES, 'directUrl', 'migrate'],
  prepare(options) {
    const target = {
      source: sourceOf(options),
      directUrl: options.directUrl === undefined ? undefined : readDirectUrl(options.directUrl),
      migrate: readMigrate(options),
    };
    return async (namespace) => (await import('./open.js')).openPostgres(target, namespace);
  },
};

function sourceOf(options: PostgresSource): string | PostgresPool {
  if (whichOf(options, SOURCES) === 'url') return readServerUrl(options.url, SCHEMES);
  if (isPool(options.pool)) return options.pool;
  throw new OptionError('"pool" must be a pg Pool, not a client or its settings. A URL goes in "url".');
}

function readDirectUrl(url: unknown): string {
  try {
    return readServerUrl(url, SCHEMES);
  } catch (cause) {
    throw new OptionError('"directUrl" must look like postgres://user:password@host:port/database.', {
      cause,
    });
  }
}
