import { test } from 'vitest';
import { redis } from '../../drivers/redis/back-end.js';
import { testStore } from '../../src/conformance/index.js';
import { describeRedis, sharedRedis } from '../support/redis-suite.js';

describeRedis('Redis', () => {
  const server = sharedRedis();
  testStore(test, redis, () => ({ url: server.url }));
});
