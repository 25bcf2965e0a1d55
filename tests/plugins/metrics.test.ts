import { AggregatorRegistry, Registry } from 'prom-client';
import { expect, test } from 'vitest';
import { chain, StoreError } from '../../src/index.js';
import { metrics } from '../../src/plugins/metrics/index.js';
import { createTestQueue } from '../../src/testing/index.js';
import { tempPaths } from '../support/temp.js';
import {
  AT_ONCE,
  fail,
  heard,
  inChild,
  jobs,
  openQueue,
  plainQueue,
  recordingLogger,
  refusal,
  sharedQueues,
} from './support.js';

const newPath = tempPaths();
const scrape = async (registry) => (await registry.metrics()).split('\n');

test("a scrape has this process's counts and the depth that another process made", async () => {
  const [registry, logger, options] = [new Registry(), recordingLogger(), { url: `sqlite:${newPath()}` }];
  const queue = openQueue({ ...options, logger, plugins: [metrics({ registry, buckets: ['1h'] })] });
  await queue.addJobs([{ name: 'job' }, { name: 'bad', attempts: 3, backoff: AT_ONCE }]);
  await queue.setHandlers({ job() {}, bad: fail(new Error('no')) }).drain();
  await inChild({ options, role: 'fill', count: 4 });
  const expected = expect.arrayContaining([
    'jobmap_jobs{queue="default",status="waiting"} 4',
    'jobmap_jobs_added_total{queue="default",name="job"} 1',
    'jobmap_jobs_completed_total{queue="default",name="job"} 1',
    'jobmap_jobs_retried_total{queue="default",name="bad"} 2',
    'jobmap_jobs_failed_total{queue="default",name="bad"} 1',
    'jobmap_job_duration_seconds_bucket{queue="default",name="bad",le="3600"} 3',
    'jobmap_job_wait_seconds_count{queue="default",name="bad"} 3',
  ]);
  expect(await scrape(registry)).toEqual(expected);
  expect(await scrape(AggregatorRegistry.aggregate([await registry.getMetricsAsJSON()]))).toEqual(expected);
  expect(logger.lines).toHaveLength(1);
});

test.for([{ priority: -1 }, { group: 'tenant' }, { delay: '1s' }])(
  'the oldest waiting job is found with %o',
  async (options) => {
    const registry = new Registry();
    const queue = createTestQueue({ plugins: [metrics({ registry })] });
    await queue.addJob('job', options);
    await queue.clock.advance('61s');
    await queue.addJobs(jobs(300));
    expect(await scrape(registry)).toContain(
      `jobmap_oldest_waiting_seconds{queue="default"} ${options.delay ? 60 : 61}`,
    );
  },
);

test('a wait counts from when the job fell due, after a delay, a backoff or an earlier step', async () => {
  const queue = createTestQueue().setHandler(
    'job',
    ({ attempt }) => attempt > 1 || Promise.reject(new Error('no')),
  );
  const runs = heard(queue, 'beforeExec');
  await queue.workflows.start(
    chain([{ name: 'job', delay: '1h', backoff: { delay: '1m' } }, { name: 'job' }]),
  );
  for (const duration of ['3605s', '67s']) await queue.clock.advance(duration).then(() => queue.drain());
  expect(runs.map(({ waitMs }) => waitMs)).toEqual([5000, 7000, 0]);
});

test('queues on any back end share a registry, and labels are bounded', async () => {
  const registry = new Registry(Registry.OPENMETRICS_CONTENT_TYPE);
  const [first, second] = [openQueue, plainQueue].map((open) =>
    open({ plugins: [metrics({ registry, maxSeries: 2 })] }),
  );
  for (const name of 'abcde') await (name < 'c' ? first : second).addJob(name);
  const lines = (await scrape(registry)).filter((line) => line.startsWith('jobmap_jobs_added_total{'));
  expect(lines).toEqual([
    expect.any(String),
    expect.any(String),
    'jobmap_jobs_added_total{queue="(other)",name="(other)"} 3',
  ]);
  await refusal(() => openQueue().use(metrics({ registry })), 'INVALID_OPTION', /prefix/);
  await refusal(() => plainQueue().use(metrics({ queues: ['a'] })), 'UNSUPPORTED', /needs a store/);
});

test('a scrape outlasts the store, and a closed queue leaves it', async () => {
  const registry = new Registry();
  const queue = sharedQueues(() => ({ countJobs: fail(new StoreError('STORE_UNAVAILABLE', 'Down.')) }))({
    plugins: [metrics({ registry })],
  });
  const errors = heard(queue, 'error');
  expect([await scrape(registry), errors.length]).toEqual([
    expect.arrayContaining(['jobmap_store_up{queue="default"} 0']),
    1,
  ]);
  await queue.close();
  expect(await registry.metrics()).not.toContain('jobmap_store_up{');
});
