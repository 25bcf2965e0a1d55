import { type Call, Reply, type Route, route } from '../http/route.js';
import { describeAll } from './queues.js';

/** That of the protocol. */
export const VERSION = '1.0';

/** Anyone may ask, so it names no cause: that may hold an address. */
async function health({ hub }: Call): Promise<Reply> {
  const { ok, latencyMs } = await hub.queue.health();
  const isUp = latencyMs !== undefined;
  if (isUp) await hub.open();
  const backend = isUp
    ? {
        type: hub.driver.traits.name.toLowerCase(),
        status: ok ? 'ok' : 'degraded',
        latency_ms: Math.round(latencyMs),
      }
    : { status: 'unhealthy' };
  const uptime_seconds = Math.floor((Date.now() - hub.startedAt) / 1000);
  const isReady = isUp && !hub.isClosed;
  return new Reply(isReady ? 200 : 503, {
    status: isReady ? 'ok' : 'unhealthy',
    version: VERSION,
    uptime_seconds,
    backend,
  });
}

async function metrics({ hub }: Call): Promise<Response> {
  const queues = await describeAll(hub);
  const lines = [
    '# HELP ojs_jobs Stored jobs.',
    '# TYPE ojs_jobs gauge',
    ...queues.flatMap(({ name, counts }) =>
      Object.entries(counts).map(
        ([state, count]) => `ojs_jobs{queue=${JSON.stringify(name)},state="${state}"} ${count}`,
      ),
    ),
    '# HELP ojs_queue_paused Whether a queue is paused.',
    '# TYPE ojs_queue_paused gauge',
    ...queues.map(({ name, paused }) => `ojs_queue_paused{queue=${JSON.stringify(name)}} ${Number(paused)}`),
  ];
  return new Response(`${lines.join('\n')}\n`, { headers: { 'Content-Type': 'text/plain' } });
}

export const systemRoutes: Route[] = [
  route('GET /ojs/manifest', {
    summary: 'Describe this server',
    handle: ({ hub }) => ({
      specversion: '1.0',
      ojs_version: '1.0',
      implementation: { name: 'jobmap', language: 'typescript' },
      conformance_level: 4,
      protocols: ['http'],
      backend: hub.driver.traits.name.toLowerCase(),
      extensions: ['admin-api', 'backpressure', 'dead-letter', 'observability', 'progress', 'rate-limiting'],
    }),
  }),
  ...(['', 'ojs/v1/'] as const).flatMap((prefix) => [
    route(`GET /${prefix}health`, { summary: 'Check the store. It needs no token', handle: health }),
    route(`GET /${prefix}ready`, { summary: 'Check the store. It needs no token', handle: health }),
    route(`GET /${prefix}metrics`, { summary: 'Count jobs, for Prometheus', handle: metrics }),
  ]),
];
