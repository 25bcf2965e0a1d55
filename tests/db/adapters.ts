import { SqliteAdapter } from '../../example-queue-project/src/sqlite-adapter.js';

/** The example's adapter, with all of its methods. */
export const fullAdapter = (path = ':memory:') => new SqliteAdapter(path);

/** The same with only the four that are required. */
export function leastAdapter(path = ':memory:') {
  const full = fullAdapter(path);
  const methods = ['insertJob', 'reserveJob', 'completeJob', 'getJobStatus'];
  return Object.fromEntries(methods.map((method) => [method, full[method].bind(full)]));
}
