import { type FileSettings, file } from '../drivers/file/back-end.js';
import { HttpQueue } from '../drivers/http/http-queue.js';
import { HTTP_OPTIONS, type HttpSettings } from '../drivers/http/options.js';
import { memory } from '../drivers/memory/back-end.js';
import { type MysqlSettings, mysql } from '../drivers/mysql/back-end.js';
import { type PostgresSettings, postgres } from '../drivers/postgres/back-end.js';
import { type RedisSettings, redis } from '../drivers/redis/back-end.js';
import { type SqliteSettings, sqlite } from '../drivers/sqlite/back-end.js';
import { isSqsUrl } from '../drivers/sqs/address.js';
import { SQS_OPTIONS, type SqsSettings } from '../drivers/sqs/options.js';
import { type OpenSqs, SqsQueueBase } from '../drivers/sqs/sqs-queue.js';
import { OptionError, UnsupportedError } from './errors.js';
import type { UntypedJobs } from './queue/job-map.js';
import { QUEUE_OPTIONS } from './queue/queue-options.js';
import { refusingStoreMembers } from './queue/store-members.js';
import { STORE_QUEUE_OPTIONS, type StoreQueueOptions } from './queue/store-options.js';
import { StoreQueue } from './queue/store-queue.js';
import type { BackEnd } from './store/back-end.js';
import { checkObject } from './values/checks.js';
import { schemeOf } from './values/url.js';

/** The options of {@link createQueue}. One that the URL's back end cannot honour is an `UnsupportedError`. */
export interface CreateQueueOptions<Jobs>
  extends StoreQueueOptions<Jobs>,
    FileSettings,
    HttpSettings,
    RedisSettings,
    PostgresSettings,
    MysqlSettings,
    SqsSettings<Jobs>,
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
  ['redis', redis],
  ['rediss', redis],
  ['mysql', mysql],
  ['mariadb', mysql],
  ['postgres', postgres],
  ['postgresql', postgres],
  ['file', file],
]);

const openSqs: OpenSqs = async (target, host) =>
  (await import('../drivers/sqs/sqs-driver.js')).SqsDriver.open(target, host);

/**
 * Makes a queue on the back end that the URL names. It loads that back end and connects on first use.
 * On SQS, which is no store, the members that need one throw an `UnsupportedError`.
 */
export function createQueue<Jobs = UntypedJobs>(
  options: CreateQueueOptions<NoInfer<Jobs>> = {},
): StoreQueue<Jobs> {
  checkObject('createQueue', options);
  const withUrl = { url: 'sqlite:./jobmap.db', ...options };
  const scheme = schemeOf(withUrl.url);
  if (isSqsUrl(withUrl.url)) {
    const queue = new SqsQueueBase<Jobs>(
      honouredBy('SQS', [...QUEUE_OPTIONS, ...SQS_OPTIONS], withUrl),
      openSqs,
    );
    return refusingStoreMembers(queue, 'SQS');
  }
  if (scheme === 'http' || scheme === 'https') {
    const own = honouredBy('HTTP', [...QUEUE_OPTIONS, ...HTTP_OPTIONS], withUrl);
    return refusingStoreMembers(new HttpQueue<Jobs>(own), 'HTTP');
  }
  const backEnd = backEndOf(withUrl.url);
  return new StoreQueue(
    backEnd,
    honouredBy(backEnd.name, [...STORE_QUEUE_OPTIONS, ...backEnd.options], withUrl),
  );
}

/** The kind of store that a URL names. */
export function backEndOf(url: unknown): BackEnd {
  const scheme = schemeOf(url);
  const backEnd = BACK_ENDS.get(scheme);
  if (!backEnd) {
    const known = [...BACK_ENDS.keys(), 'http', 'https', 'sqs+http', 'sqs+https']
      .map((each) => `${each}:`)
      .join(', ');
    throw new OptionError(
      `"url" starts with ${scheme}:, which is no back end. Use the URL of an AWS SQS queue, or one of: ${known}`,
    );
  }
  return backEnd;
}

/** Refuses the options of other back ends, and drops those of them that are `undefined`. */
function honouredBy<Options extends object>(name: string, own: readonly string[], options: Options): Options {
  const ofStores = [...BACK_ENDS.values()].flatMap((backEnd) => backEnd.options);
  const ofAny: readonly string[] = [...STORE_QUEUE_OPTIONS, ...SQS_OPTIONS, ...HTTP_OPTIONS, ...ofStores];
  const entries = Object.entries(options).filter(([key, value]) => {
    if (own.includes(key) || !ofAny.includes(key)) return true;
    if (value === undefined) return false;
    throw new UnsupportedError(`The ${name} back end cannot honour "${key}". Remove that option.`);
  });
  return Object.fromEntries(entries) as Options;
}
