/**
 * A queue in Redis or Valkey, on ioredis.
 *
 * @module jobmap/redis
 */
import type { UntypedJobs } from '../../src/queue/job-map.js';
import type { JobOptions } from '../../src/queue/job-options.js';
import type { StoreQueueOptions } from '../../src/queue/store-options.js';
import { StoreQueue } from '../../src/queue/store-queue.js';
import { type RedisClient, type RedisSettings, type RedisSource, redis } from './back-end.js';

export type { RedisClient, RedisSettings, RedisSource };

/** The options of a {@link RedisQueue}. */
export interface RedisQueueOptions<Jobs> extends StoreQueueOptions<Jobs>, RedisSettings, RedisSource {}

/** A queue in Redis 6.2 or later or in Valkey: one server, a Sentinel group or a Cluster. */
export class RedisQueue<Jobs = UntypedJobs> extends StoreQueue<Jobs, JobOptions> {
  constructor(options: RedisQueueOptions<NoInfer<Jobs>>) {
    super(redis, options);
  }
}
