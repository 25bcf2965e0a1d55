import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { file } from '../../drivers/file/back-end.js';
import { FileQueue } from '../../drivers/file/index.js';
import { newJob, read, write } from '../../src/conformance/store-calls.js';

/** A connection that is closed when the test ends. */
export async function openStore(path, options = {}) {
  const store = await file.prepare({ path, durability: 'process-crash', ...options })('jobmap');
  onTestFinished(() => store.close());
  return store;
}

export function openQueue(options) {
  const queue = new FileQueue(options);
  onTestFinished(() => queue.close({ grace: '0s' }));
  return queue;
}

export const namesIn = (path) => readdirSync(join(path, 'jobmap')).sort();
export const fileIn = (path, name = '000001.journal') => join(path, 'jobmap', name);

export function bytesIn(path) {
  const sizes = namesIn(path).map(
    (name) => statSync(fileIn(path, name), { throwIfNoEntry: false })?.size ?? 0,
  );
  return sizes.reduce((sum, size) => sum + size, 0);
}

/** Adds and removes a job so big that a compaction starts. Closing the store waits for that. */
export async function waste(store) {
  const job = newJob({ queue: 'waste', payload: 'x'.repeat(5 * 2 ** 20) });
  await write(store, job);
  await write(store, { op: 'delete', job: await read(store, job.id) });
}

export async function compact(path, options) {
  const store = await openStore(path, options);
  await waste(store);
  await store.close();
}

export function jobsOf(store) {
  return store.scanJobs({ queue: 'q', descending: false, limit: 1000, payloadLimit: Infinity });
}
