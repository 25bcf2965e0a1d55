import { testOutages } from '../support/outage-suite.js';
import { describeRedis, sharedRedis } from '../support/redis-suite.js';

describeRedis('Redis', () => {
  const server = sharedRedis();
  testOutages(() => server.url);
});
