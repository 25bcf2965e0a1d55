import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { onTestFinished } from 'vitest';
import { DbQueue } from '../../drivers/db/index.js';
import { SqliteAdapter } from '../../example-queue-project/src/sqlite-adapter.js';
import { owned } from '../core/queues.js';

export * from '../core/queues.js';

export const AT_ONCE = { delay: '0s' };
export const fail = (error) => () => Promise.reject(error);
export const jobs = (count, name = 'job') => Array.from({ length: count }, () => ({ name }));

/** Runs `child.ts`. The promise has the process as `child`. */
export function inChild(config) {
  const file = fileURLToPath(new URL('child.ts', import.meta.url));
  const running = promisify(execFile)(process.execPath, ['--import', 'tsx', file, JSON.stringify(config)]);
  onTestFinished(() => void running.child.kill('SIGKILL'));
  return running;
}

/** A queue that is on no store. */
export function plainQueue(options = {}) {
  return owned(new DbQueue({ adapter: new SqliteAdapter(':memory:'), ...options }));
}
