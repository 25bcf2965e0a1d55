import { afterAll, beforeAll } from 'vitest';
import { stage } from '../support/processes.js';

/** Starts a server for the tests of a suite. The object is filled in before the first of them. */
export function useServer(start) {
  const server = {};
  beforeAll(async () => void Object.assign(server, await start()));
  afterAll(() => server.stop?.());
  return server;
}

/** A new namespace on the server, with a pool such as a user has. All is closed when the test ends. */
export function stageOn(context, kit, { url }, options = {}) {
  const pool = kit.pool(url);
  context.onTestFinished(() => pool.end());
  const staged = stage(context, { url, ...options });
  const { namespace } = staged.options;
  const closing = (resource) => {
    context.onTestFinished(() => resource.close());
    return resource;
  };
  return {
    ...staged,
    namespace,
    pool,
    table: (name) => kit.table(namespace, name),
    openOn: (own, more) => closing(new kit.Queue({ namespace, pool: own, ...more })),
    openStore: async () => closing(await kit.backEnd.prepare({ url })(namespace)),
    async connect() {
      const connection = await kit.connect(pool);
      context.onTestFinished(() => connection.query('ROLLBACK').then(() => connection.release()));
      return connection;
    },
  };
}
