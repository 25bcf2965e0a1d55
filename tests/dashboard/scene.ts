import { once } from 'node:events';
import { createServer as createHttpServer } from 'node:http';
import { onTestFinished } from 'vitest';
import { createQueue } from '../../src/index.js';
import { createServer } from '../../src/server/index.js';

/** A queue in memory, served on a loopback port until the test ends. */
export async function scene(serverOptions = { authorize: () => true }, queueOptions = {}) {
  const queue = createQueue({
    url: 'memory:',
    logger: { info() {}, warn() {}, error() {}, debug() {} },
    ...queueOptions,
  });
  const server = createServer({ queue, ...serverOptions });
  const http = createHttpServer(server.listener).listen(0, '127.0.0.1');
  await once(http, 'listening');
  const disconnect = () => http.close().closeAllConnections();
  onTestFinished(async () => {
    disconnect();
    await server.close();
    await queue.close();
  });
  const url = `http://127.0.0.1:${http.address().port}${serverOptions.basePath ?? ''}`;
  const ask = (path, init) => fetch(`${url}/dashboard/${path}`, init);
  const headers = { 'Content-Type': 'application/json' };
  return {
    queue,
    url,
    ask,
    disconnect,
    get: async (path) => (await ask(path)).json(),
    lines: async (path) =>
      (await (await ask(path)).text())
        .split('\n')
        .filter(Boolean)
        .map((line) => JSON.parse(line)),
    post: (path, body = {}) => ask(path, { method: 'POST', headers, body: JSON.stringify(body) }),
  };
}

/** Adds a job for each message, and has it fail for good with that. */
export async function fail(queue, name, messages) {
  queue.setHandler(name, ({ payload }) => Promise.reject(new Error(payload.message)));
  const ids = [];
  for (const message of messages) ids.push(await queue.addJob(name, { payload: { message }, attempts: 1 }));
  await queue.drain();
  return ids;
}
