import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { messageOf } from '../../errors.js';
import type { StoreQueue } from '../../queue/store-queue.js';
import { checkInteger } from '../../values/checks.js';
import { Failure } from '../exit.js';
import type { WorkLog } from './log.js';

/** Where the health endpoint listens, if anywhere. */
export interface HealthFlags {
  healthPort?: number;
  healthHost?: string;
}

/** A worker is `ok` if it is taking jobs. A hazard of the back end is listed, but no restart would cure it. */
export interface WorkerHealth {
  readonly ok: boolean;
  readonly running: number;
  readonly problems: readonly string[];
}

export async function healthOf(queue: StoreQueue, isStopping: boolean): Promise<WorkerHealth> {
  const running = queue.activeJobCount;
  if (isStopping) return { ok: false, running, problems: ['The worker is stopping.'] };
  // A queue that is on no store has no such check.
  const health = await Promise.resolve(queue.health?.()).catch(() => undefined);
  const isReached = !health || health.latencyMs !== undefined;
  return { ok: queue.isRunning && isReached, running, problems: health?.problems ?? [] };
}

/** `/live` answers while the process does. `/health` also asks the store. The server ends with the process. */
export async function serveHealth(
  { healthPort, healthHost = '127.0.0.1' }: HealthFlags,
  check: () => Promise<WorkerHealth>,
  log: WorkLog,
): Promise<void> {
  if (healthPort === undefined) return;
  const server = createServer(async (request, response) => {
    const path = request.url?.split('?')[0];
    const body = path === '/live' ? { ok: true } : path === '/health' ? await check() : undefined;
    response.writeHead(body ? (body.ok ? 200 : 503) : 404, { 'content-type': 'application/json' });
    response.end(JSON.stringify(body ?? { error: 'The paths are /live and /health.' }));
  });
  server.listen(checkInteger('--health-port', healthPort, 0, 65_535), healthHost.trim() || '127.0.0.1');
  await once(server, 'listening').catch((error) => {
    throw new Failure('usage', `Choose another --health-port or --health-host. ${messageOf(error)}`);
  });
  const { address, port } = server.address() as AddressInfo;
  log('info', 'listening', { address, port });
}
