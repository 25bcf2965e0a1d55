import { once } from 'node:events';
import { createServer as createHttpServer, type ServerResponse } from 'node:http';
import { type AddressInfo, BlockList, isIP, type Socket } from 'node:net';
import { getRequestListener } from '@hono/node-server';
import { type CreateQueueOptions, createQueue } from '../create-queue.js';
import { messageOf, OptionError } from '../errors.js';
import type { UntypedJobs } from '../queue/job-map.js';
import { checkInteger, checkName, checkObject } from '../values/checks.js';
import { settlesWithin } from '../values/timers.js';
import { createServer, type ServerOptions } from './create-server.js';

/** The options of {@link serve}. Those that are not listed here go to `createQueue`. */
export interface ServeOptions
  extends CreateQueueOptions<UntypedJobs>,
    Pick<ServerOptions, 'hosts' | 'basePath' | 'maxBodyBytes'> {
  /** 0 takes a free one. Default 8080. */
  port?: number | undefined;
  /** The address to listen on. Any but loopback needs a token. Default `'127.0.0.1'`. */
  host?: string | undefined;
  /** Lets its bearer do anything. */
  token?: string | undefined;
  /** Lets its bearer read. */
  readToken?: string | undefined;
}

/** A server that is listening. */
export interface RunningServer {
  /** Such as `http://127.0.0.1:8080`. */
  readonly url: string;
  /** Takes no more connections, finishes open requests, and closes the store. */
  close(): Promise<void>;
}

/** Inside the 30 s that orchestrators give. */
const GRACE_MS = 20_000;
/** Longer than load balancers keep an idle connection, so that they are the ones to close it. */
const KEEP_ALIVE_MS = 65_000;

/** Opens a store and serves it. Resolves once it is listening. */
export async function serve(options: ServeOptions = {}): Promise<RunningServer> {
  checkObject('serve', options);
  const { port = 8080, host: given, token, readToken, hosts, basePath, maxBodyBytes, ...others } = options;
  checkInteger('port', port, 0, 65_535);
  const host = checkName('host', given ?? '127.0.0.1')
    .trim()
    .toLowerCase()
    .replace(/^\[(.*)\]$/, '$1');
  const hasToken = token !== undefined || readToken !== undefined;
  if (!hasToken && !isLoopback(host)) {
    throw new OptionError(
      `On "${host}" other machines can reach the server, so it needs a token. Give one, or listen on 127.0.0.1.`,
    );
  }
  const access = hasToken ? { tokens: { write: token, read: readToken } } : { authorize: () => true };
  const queue = createQueue(others);
  const server = createServer({ queue, hosts, basePath, maxBodyBytes, ...access });

  // The process is the server's own, so the adapter may put its quicker Request and Response in place.
  const http = createHttpServer({ keepAliveTimeout: KEEP_ALIVE_MS }, getRequestListener(server.fetch));
  const sockets = new Set<Socket>();
  http.on('connection', (socket) => sockets.add(socket.once('close', () => sockets.delete(socket))));
  try {
    await server.ready();
    await once(http.listen({ port, host, backlog: 4096 }), 'listening').catch((cause) => {
      const message = `Cannot listen on ${host}:${port}. Choose another "port" or "host". ${messageOf(cause)}`;
      throw new OptionError(message, { cause });
    });
  } catch (error) {
    await server.close();
    await queue.close();
    throw error;
  }

  const close = async (): Promise<void> => {
    const ended = new Promise((resolve) => http.close(resolve));
    http.prependListener('request', (_, response: ServerResponse) =>
      response.setHeader('Connection', 'close'),
    );
    // A connection that is kept alive would stay open after its last answer.
    const sweeping = setInterval(() => {
      http.closeIdleConnections();
      // Browsers and fetch open connections in advance, and Node does not count those as idle.
      for (const socket of sockets) if (socket.bytesRead === 0) socket.destroy();
    }, 25);
    await server.close();
    await settlesWithin(ended, GRACE_MS);
    clearInterval(sweeping);
    http.closeAllConnections();
    await queue.close();
  };
  let closing: Promise<void> | undefined;
  return {
    url: `http://${isIP(host) === 6 ? `[${host}]` : host}:${(http.address() as AddressInfo).port}`,
    close: () => (closing ??= close()),
  };
}

function isLoopback(host: string): boolean {
  const loopback = new BlockList();
  loopback.addSubnet('127.0.0.0', 8);
  loopback.addAddress('::1', 'ipv6');
  return host === 'localhost' || (isIP(host) > 0 && loopback.check(host, isIP(host) === 6 ? 'ipv6' : 'ipv4'));
}
