// What each plugin costs, on SQLite. Run it with: npm run bench -- plugins --workloads drain-10,bulk
import { join } from 'node:path';
import { audit } from 'jobmap/plugins/audit';
import { backpressure } from 'jobmap/plugins/backpressure';
import { circuitBreaker } from 'jobmap/plugins/circuit-breaker';
import { metrics } from 'jobmap/plugins/metrics';
import { otel } from 'jobmap/plugins/otel';
import { enterprise } from 'jobmap/plugins/presets';
import { firstVersion, versions } from 'jobmap/plugins/versions';
import { startFolder } from '../folder.mjs';
import { jobmap } from '../jobmap.mjs';

const using = (name, plugins) => ({
  name,
  drainCount: 100_000,
  open: (place) => jobmap(name, { plugins: plugins() }).open(place),
});

export const contenders = [
  using('no plugin', () => []),
  using('metrics', () => [metrics()]),
  using('otel, no provider', () => [otel()]),
  using('circuitBreaker, eachJob', () => [circuitBreaker({ eachJob: true })]),
  using('backpressure', () => [backpressure({ maxDepth: 100_000_000 })]),
  using('versions', () => [versions({ job: firstVersion().next((payload) => payload) })]),
  using('audit', () => [audit()]),
  using('enterprise', () => enterprise()),
];

export const start = () => startFolder((folder) => `sqlite:${join(folder, 'jobs.db')}`);
