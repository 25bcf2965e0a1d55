import { OptionError } from '../../src/errors.js';
import type { BackEnd } from '../../src/store/back-end.js';
import { checkBoolean, checkInteger } from '../../src/values/checks.js';
import { checkUrl, whichOf } from '../../src/values/url.js';

/** The settings of a Redis queue. */
export interface RedisSettings {
  /** Accepts an `allkeys-*` eviction policy, under which a full Redis deletes jobs. Default `false`. */
  allowEviction?: boolean | undefined;
  /**
   * How many replicas must have a job before its add resolves. Default: one while the primary has
   * any, and otherwise none.
   */
  replicas?: number | undefined;
}

/** An ioredis `Redis` or `Cluster`, described so that its types need not be installed. */
export interface RedisClient {
  readonly isCluster: boolean;
  duplicate(): unknown;
}

/** Where a Redis queue is. Give one of these. */
export interface RedisSource {
  /** `redis://USER:PASSWORD@HOST:PORT/DATABASE`, or `rediss://` for TLS. */
  url?: string | undefined;
  /**
   * Your own ioredis client: plain, Sentinel or Cluster. The queue opens its connections with that
   * client's settings, and never uses, changes or closes the client itself.
   */
  client?: RedisClient | undefined;
}

const SOURCES = ['url', 'client'] as const;
const URL_SETTINGS = ['keyPrefix', 'family', 'connectionName'];

export const redis: BackEnd<RedisSettings & RedisSource> = {
  name: 'Redis',
  options: [...SOURCES, 'allowEviction', 'replicas'],
  prepare(options) {
    const source = whichOf(options, SOURCES) === 'url' ? readUrl(options.url) : checkClient(options.client);
    const allowEviction = checkBoolean('allowEviction', options.allowEviction ?? false);
    const replicas =
      options.replicas === undefined ? undefined : checkInteger('replicas', options.replicas, 0);
    return async (namespace) =>
      (await import('./open.js')).openRedis({ source, allowEviction, replicas }, namespace);
  },
};

/** No error shows any part of the URL: with one character unescaped, a password can be in any of them. */
function readUrl(given: unknown): URL {
  const text = checkUrl(given, ['redis', 'rediss']);
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (
    !url?.hostname ||
    url.hash ||
    !/^(\/\d*)?$/.test(url.pathname) ||
    !isEscaped(url.username + url.password)
  ) {
    throw new OptionError(
      '"url" must have the form redis://USER:PASSWORD@HOST:PORT/DATABASE, where only the host is required ' +
        'and the database is a number. Pass the password through encodeURIComponent.',
    );
  }
  if ([...url.searchParams.keys()].some((key) => !URL_SETTINGS.includes(key))) {
    throw new OptionError(
      `The query of a Redis "url" may set only ${URL_SETTINGS.join(', ')}. For other settings pass your own "client".`,
    );
  }
  return url;
}

function isEscaped(text: string): boolean {
  try {
    decodeURIComponent(text);
    return true;
  } catch {
    return false;
  }
}

function checkClient(client: unknown): RedisClient {
  const { duplicate, isCluster } = Object(client) as Partial<RedisClient>;
  if (typeof duplicate === 'function' && typeof isCluster === 'boolean') return client as RedisClient;
  throw new OptionError('"client" must be an ioredis Redis or Cluster. To connect by URL, use "url".');
}
