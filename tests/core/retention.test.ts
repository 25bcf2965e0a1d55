import { expect, onTestFinished, test, vi } from 'vitest';
import { Retention } from '../../src/store/retention.js';

test('a sweep of an idle queue trims once, and jobs that have ended are trimmed until their grace is over', async () => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const trims = [];
  const store = { trimJobs: async ({ queue }) => trims.push(queue) && 0, scanRecords: async () => [] };
  const forEver = { ageMs: Infinity, count: Infinity };
  const retention = new Retention({
    link: { ...store, now: Date.now, call: (work) => work(store) },
    host: { retention: { done: { ...forEver, count: 1 }, failed: forEver, cancelled: forEver } },
  });
  retention.sweep('idle');
  retention.request('busy');
  retention.sweep('busy');
  await vi.advanceTimersByTimeAsync(10_000);
  expect(trims.filter((queue) => queue === 'idle')).toHaveLength(1);
  expect(trims.filter((queue) => queue === 'busy').length).toBeGreaterThanOrEqual(4);
});
