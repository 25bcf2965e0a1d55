import { type Call, Reply, type Route, route } from '../http/route.js';

async function health({ hub }: Call): Promise<Reply> {
  const { ok, latencyMs } = await hub.queue.health();
  return new Reply(latencyMs === undefined ? 503 : 200, { status: ok ? 'ok' : 'degraded' });
}

export const systemRoutes: Route[] = [route('GET /health', { handle: health })];
