import type { Cluster, Redis, RedisOptions } from 'ioredis';
import { StoreError } from '../../src/errors.js';
import { settlesWithin } from '../../src/values/timers.js';
import { storeError } from './errors.js';
import { Session } from './session.js';

const DIAL_MS = 5000;

/**
 * A connection lasts as long as its socket, and sends nothing twice. If ioredis sent a claim again by
 * itself, the jobs of the first try would stay reserved with nobody knowing of them.
 */
const ONE_SOCKET: RedisOptions = {
  lazyConnect: true,
  retryStrategy: null,
  sentinelRetryStrategy: () => null,
  reconnectOnError: null,
  maintNotifications: 'disabled',
  disconnectTimeout: 50,
  disableClientInfo: true,
  commandTimeout: undefined,
  socketTimeout: undefined,
  enableReadyCheck: false,
  enableAutoPipelining: false,
  keyPrefix: '',
  protocol: 2,
  replyMapping: 'legacy',
  stringNumbers: false,
};

/** A silent Sentinel must leave time to ask the next, and a demoted primary accepts writes until it is told. */
const THROUGH_SENTINEL: RedisOptions = {
  role: 'master',
  failoverDetector: true,
  connectTimeout: 1500,
  sentinelCommandTimeout: 1500,
};

/** Opens connections to the primary that holds a namespace, with the settings of a client that it never uses. */
export class Dialer {
  readonly #template: Redis | Cluster;
  readonly #keys: readonly string[];
  readonly #clients = new Set<Redis | Cluster>();
  #isClosed = false;

  constructor(template: Redis | Cluster, keys: readonly string[]) {
    this.#template = template;
    this.#keys = keys;
  }

  /** Settles within a few seconds. */
  async dial(): Promise<Session> {
    const opened: (Redis | Cluster)[] = [];
    const dialing = this.#dial(opened);
    try {
      if (await settlesWithin(dialing, DIAL_MS)) return await dialing;
      throw new Error(`No answer came within ${DIAL_MS} ms`);
    } catch (error) {
      for (const client of opened) this.#hangUp(client);
      throw storeError(error);
    }
  }

  /** Ends every connection, also those that are still being made. */
  close(): void {
    this.#isClosed = true;
    for (const client of this.#clients) this.#hangUp(client);
  }

  async #dial(opened: (Redis | Cluster)[]): Promise<Session> {
    const { isCluster } = this.#template;
    const server = isCluster ? await this.#findOwner(opened) : (this.#template as Redis);
    const client = server.duplicate({ ...ONE_SOCKET, ...(server.options.sentinels && THROUGH_SENTINEL) });
    await this.#connect(client, opened);
    return Session.greet(client, this.#keys, isCluster);
  }

  /** A namespace is one slot, so the Cluster is only asked which node has it. */
  async #findOwner(opened: (Redis | Cluster)[]): Promise<Redis> {
    const cluster = (this.#template as Cluster).duplicate([], {
      lazyConnect: true,
      clusterRetryStrategy: () => null,
      enableReadyCheck: false,
      enableOfflineQueue: true,
      shardedSubscribers: false,
    });
    await this.#connect(cluster, opened);
    const slot = Number(await cluster.cluster('KEYSLOT', this.#keys[0] as string));
    const address = cluster.slots[slot]?.[0];
    const owner = cluster
      .nodes('master')
      .find(({ options }) => `${options.host}:${options.port}` === address);
    this.#hangUp(cluster);
    if (!owner) throw new Error(`No node of the Cluster serves slot ${slot}`);
    return owner;
  }

  async #connect(client: Redis | Cluster, opened: (Redis | Cluster)[]): Promise<void> {
    if (this.#isClosed) throw new StoreError('STORE_UNAVAILABLE', 'The connection to Redis was closed.');
    opened.push(client);
    this.#clients.add(client);
    client.once('end', () => this.#clients.delete(client));
    // Only this event tells why a connection failed, or that it went on in the wrong database.
    let failure: unknown;
    client.on('error', (error: Error & { lastNodeError?: Error }) => {
      failure ??= error.lastNodeError ?? error;
    });
    await client.connect().catch((error) => {
      failure ??= error;
    });
    if (failure) throw failure;
  }

  #hangUp(client: Redis | Cluster): void {
    if (this.#clients.delete(client)) client.disconnect();
  }
}
