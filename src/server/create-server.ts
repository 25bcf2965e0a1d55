import type { IncomingMessage, ServerResponse } from 'node:http';
import { getRequestListener } from '@hono/node-server';
import type { UntypedJobs } from '../queue/job-map.js';
import type { StoreQueue } from '../queue/store-queue.js';
import { checkInteger, checkKeys, wrong } from '../values/checks.js';
import { type AccessOptions, createGuard } from './http/guard.js';
import { createRouter } from './http/router.js';
import { Hub } from './hub.js';
import { ROUTES } from './routes/index.js';

/** The options of {@link createServer}. */
export interface ServerOptions<Jobs = UntypedJobs, Options = unknown> extends AccessOptions {
  /** A queue on a store. The server serves all queues of its namespace, and never closes it. */
  queue: StoreQueue<Jobs, Options>;
  /** The start of every path that reaches the server, such as `'/jobs'`. Default: none. */
  basePath?: string | undefined;
  /** The limit on a request's body. Default 16 MiB. */
  maxBodyBytes?: number | undefined;
}

/** A job server that is not yet listening anywhere. Its functions need no `this`. */
export interface JobServer {
  /** For Hono, Next.js and others that use `Request` and `Response`. */
  readonly fetch: (request: Request) => Promise<Response>;
  /** For `node:http`, Express and Fastify. It reads the body itself. */
  readonly listener: (request: IncomingMessage, response: ServerResponse) => Promise<void>;
  /** Connects and takes up schedules now, instead of at the first request. */
  readonly ready: () => Promise<void>;
  /** Ends long polls, event streams and timers. Remote workers keep their jobs. */
  readonly close: () => Promise<void>;
}

/** Makes a server that speaks the Open Job Spec, to mount in an application of your own. */
export function createServer<Jobs, Options>(options: ServerOptions<Jobs, Options>): JobServer {
  checkKeys('createServer', options, ['queue', 'tokens', 'authorize', 'hosts', 'basePath', 'maxBodyBytes']);
  const guard = createGuard(options);
  const basePath = readBasePath(options.basePath ?? '');
  const maxBodyBytes = checkInteger('maxBodyBytes', options.maxBodyBytes ?? 16 * 2 ** 20, 1, 2 ** 28);
  const hub = new Hub(options.queue as unknown as StoreQueue);
  const fetch = createRouter({ hub, guard, routes: ROUTES, basePath, maxBodyBytes });
  return {
    fetch,
    listener: getRequestListener(fetch, { overrideGlobalObjects: false }),
    ready: async () => hub.open(),
    close: () => hub.close(),
  };
}

function readBasePath(basePath: unknown): string {
  if (typeof basePath !== 'string' || /[?#]/.test(basePath))
    throw wrong('basePath', "a path such as '/jobs'", basePath);
  return `/${basePath.trim()}`.replace(/\/+/g, '/').replace(/\/$/, '');
}
