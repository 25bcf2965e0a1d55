import { OptionError } from '../../src/errors.js';
import type { BackEnd } from '../../src/store/back-end.js';
import { whichOf } from '../../src/values/url.js';
import { readMigrate, type SqlSettings } from '../sql/migrations.js';
import { readServerUrl } from '../sql/server-url.js';
import { isPool, type MysqlPool } from './client.js';
import { withTls } from './tls.js';

/** The settings of a MySQL or MariaDB queue. */
export interface MysqlSettings extends SqlSettings {}

/** Where a MySQL or MariaDB queue is. Give one of these. */
export interface MysqlSource {
  /** `mysql://user:password@host:port/database` or `mariadb://…`, with any parameters that mysql2 reads. */
  url?: string | undefined;
  /** Your own mysql2 pool, with callbacks or promises, which the queue never ends. */
  pool?: MysqlPool | undefined;
}

const SOURCES = ['url', 'pool'] as const;

export const mysql: BackEnd<MysqlSettings & MysqlSource> = {
  name: 'MySQL',
  options: [...SOURCES, 'migrate'],
  prepare(options) {
    const target = { source: sourceOf(options), migrate: readMigrate(options) };
    return async (namespace) => (await import('./open.js')).openMysql(target, namespace);
  },
};

function sourceOf(options: MysqlSource): string | MysqlPool {
  if (whichOf(options, SOURCES) === 'url') return withTls(readServerUrl(options.url, ['mysql', 'mariadb']));
  if (isPool(options.pool)) return options.pool;
  throw new OptionError(
    '"pool" must be a mysql2 pool, not a connection or its settings. A URL goes in "url".',
  );
}
