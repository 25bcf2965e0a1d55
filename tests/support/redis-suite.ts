import { afterAll, beforeAll } from 'vitest';
import { HOW_TO_INSTALL, redisServer, startRedis } from './redis.js';
import { describeWith } from './servers.js';

export function describeRedis(name, body) {
  describeWith(redisServer, HOW_TO_INSTALL, name, body);
}

/** One server for the tests of a `describe`. Its fields are there once they run. */
export function sharedRedis(settings) {
  const server = {};
  beforeAll(async () => void Object.assign(server, await startRedis(settings)));
  afterAll(() => server.stop?.());
  return server;
}

/** A server for one test. */
export async function ownRedis(context, settings, configure) {
  const server = await startRedis(settings, configure);
  context.onTestFinished(() => server.stop());
  return server;
}
