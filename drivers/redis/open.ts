import { isIP } from 'node:net';
import type { Cluster, Redis } from 'ioredis';
import { missingPackage, StoreError } from '../../src/errors.js';
import type { RedisClient } from './back-end.js';
import { Dialer } from './dialer.js';
import { evictionHazard } from './hazards.js';
import { namesOf } from './layout.js';
import { Primary } from './primary.js';
import { RedisStore } from './redis-store.js';

/** The checked options of a Redis queue. */
export interface RedisTarget {
  readonly source: URL | RedisClient;
  readonly allowEviction: boolean;
  readonly replicas: number | undefined;
}

export async function openRedis(target: RedisTarget, namespace: string): Promise<RedisStore> {
  const { source, allowEviction } = target;
  const template = source instanceof URL ? await templateOf(source) : (source as Redis | Cluster);
  const { keyPrefix = '', db = 0 } = template.options as Redis['options'];
  const names = namesOf(String(keyPrefix), namespace, db);
  const dialer = new Dialer(template, names.keys);
  try {
    const primary = new Primary(dialer);
    const session = await primary.session();
    const hazard = allowEviction ? undefined : evictionHazard(session.greeting);
    if (hazard) throw new StoreError('STORE_REFUSED', hazard);
    await session.run('probe', {});
    return new RedisStore(dialer, primary, names, target);
  } catch (error) {
    dialer.close();
    throw error;
  }
}

/** A client that only holds the URL's settings, and never connects. */
async function templateOf(url: URL): Promise<Redis> {
  // Node names the host to a TLS server only when told to, and hosted services route by that name.
  const isNamed = url.protocol === 'rediss:' && !isIP(url.hostname.replace(/^\[|\]$/g, ''));
  const Client = await loadClient();
  return new Client(url.href, { lazyConnect: true, ...(isNamed && { tls: { servername: url.hostname } }) });
}

async function loadClient(): Promise<typeof Redis> {
  try {
    return (await import('ioredis')).Redis;
  } catch (error) {
    throw missingPackage('ioredis', error);
  }
}
