import { afterAll, beforeAll } from 'vitest';

/** Starts a server for the tests of a suite. The object is filled in before the first of them. */
export function useServer(start) {
  const server = {};
  beforeAll(async () => void Object.assign(server, await start()));
  afterAll(() => server.stop?.());
  return server;
}
