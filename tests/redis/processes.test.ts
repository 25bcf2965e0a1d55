import { testProcesses } from '../support/process-suite.js';
import { describeRedis, sharedRedis } from '../support/redis-suite.js';

describeRedis('Redis', () => {
  const server = sharedRedis();
  testProcesses(() => server.url);
});
