import { memory } from '../drivers/memory/back-end.js';
import { type MysqlSettings, mysql } from '../drivers/mysql/back-end.js';
import { type PostgresSettings, postgres } from '../drivers/postgres/back-end.js';
import { type SqliteSettings, sqlite } from '../drivers/sqlite/back-end.js';
import { OptionError, UnsupportedError } from './errors.js';
import type { UntypedJobs } from './queue/job-map.js';
import type { StoreQueueOptions } from './queue/store-options.js';
import { StoreQueue } from './queue/store-queue.js';
import type { BackEnd } from './store/back-end.js';
import { checkObject } from './values/checks.js';
import { schemeOf } from './values/url.js';

/** The options of {@link createQueue}. One that the URL's back end cannot honour is an `UnsupportedError`. */
export interface CreateQueueOptions<Jobs>
  extends StoreQueueOptions<Jobs>,
    PostgresSettings,
    MysqlSettings,
    SqliteSettings {
  /**
   * Chooses the back end. Without this key it is `'sqlite:./jobmap.db'`. A value that is `undefined`
   * or empty is an error, so that an unset environment variable never sends jobs to a local file.
   */
  url?: string | undefined;
}

const BACK_ENDS = new Map<string, BackEnd>([
  ['memory', memory],
  ['sqlite', sqlite],
  ['mysql', mysql],
  ['mariadb', mysql],
  ['postgres', postgres],
  ['postgresql', postgres],
]);

/** Makes a queue on the back end that the URL names. It loads that back end and connects on first use. */
export function createQueue<Jobs = UntypedJobs>(
  options: CreateQueueOptions<NoInfer<Jobs>> = {},
): StoreQueue<Jobs> {
  checkObject('createQueue', options);
  const withUrl = { url: 'sqlite:./jobmap.db', ...options };
  const scheme = schemeOf(withUrl.url);
  const backEnd = BACK_ENDS.get(scheme);
  if (!backEnd) {
    const known = [...BACK_ENDS.keys()].map((each) => `${each}:`).join(', ');
    throw new OptionError(`"url" starts with ${scheme}:, which is no back end. Use one of: ${known}`);
  }
  for (const key in options) {
    if (
      backEnd.options.includes(key) ||
      ![...BACK_ENDS.values()].some((other) => other.options.includes(key))
    )
      continue;
    if (options[key as keyof object] === undefined) delete withUrl[key as keyof object];
    else
      throw new UnsupportedError(`The ${backEnd.name} back end cannot honour "${key}". Remove that option.`);
  }
  return new StoreQueue(backEnd, withUrl);
}
