import { afterEach, expect, test, vi } from 'vitest';
import { createQueue } from '../../src/index.js';
import { backstageOf } from '../../src/queue/backstage.js';
import { tempPaths } from '../support/temp.js';

const newPath = tempPaths();
const HOUR = 3_600_000;
const total = ({ points }, key) => points.reduce((sum, point) => sum + point[key], 0);
afterEach(() => vi.useRealTimers());

/** One short-lived worker. */
async function work(url, count, name = 'default') {
  const queue = createQueue({ url, name, retention: { done: false } });
  queue.setHandler('ok', () => {});
  for (let index = 0; index < count; index++) await queue.addJob('ok', {});
  await queue.drain();
  await queue.close();
}

test('history counts ends, retries and waits, though no job is kept', async () => {
  vi.useFakeTimers({ toFake: ['Date'] });
  const url = `sqlite:${newPath()}`;
  const worker = createQueue({
    url,
    logger: { info() {}, warn() {}, error() {}, debug() {} },
    retention: { done: false, failed: false },
  });
  worker.setHandlers({ ok: () => {}, bad: () => Promise.reject(new Error('no')) });
  await worker.addJob('ok', {});
  await worker.addJob('bad', { attempts: 3, backoff: { type: 'fixed', delay: '0s' } });
  await worker.cancel(await worker.addJob('ok', {}));
  vi.setSystemTime(Date.now() + 8000);
  await worker.drain();
  await worker.close();

  await using reader = createQueue({ url });
  for (const range of ['15m', '3h', '24h', '30d']) {
    expect((await reader.history({ range })).points.at(-1)).toMatchObject({
      done: 1,
      failed: 1,
      retried: 2,
      meanWaitMs: 4000,
      maxWaitMs: 8000,
    });
  }
  expect(total(await reader.history({ queue: 'other' }), 'done')).toBe(0);
  await expect(reader.history({ range: '1y' })).rejects.toThrow(/"range".*15m/);
});

test('workers that fold at once count each job once, and what is stored stays bounded', async () => {
  vi.useFakeTimers({ toFake: ['Date'] });
  const url = `sqlite:${newPath()}`;
  await using reader = createQueue({ url });
  const { link } = (await backstageOf(reader).driver()).engine;
  await work(url, 1, 'retired');
  for (let round = 1; round <= 6; round++) {
    await Promise.all([work(url, 2), work(url, 3), work(url, 5)]);
    expect(total(await reader.history({ range: '24h' }), 'done')).toBe(round * 10);
    expect(total(await reader.history(), 'done')).toBe(10);
    expect((await link.allRecords('tally')).filter(({ at }) => at < Date.now() - 60_000)).toEqual([]);
    vi.setSystemTime(Date.now() + HOUR);
  }
  vi.setSystemTime(Date.now() + 31 * 24 * HOUR);
  await work(url, 1);
  for (const range of ['15m', '3h', '24h', '30d']) {
    const records = await link.allRecords(`history:${range}`);
    expect(records.map(({ key, value }) => [key, JSON.parse(value).length])).toEqual([['default', 1]]);
  }
});
