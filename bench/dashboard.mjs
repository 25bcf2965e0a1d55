// Times the dashboard over a million jobs, on a server of its own:
// node --import tsx bench/dashboard.mjs sqlite|redis|postgres
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { createQueue } from 'jobmap';
import { serve } from 'jobmap/server';
import { startPostgres } from '../tests/support/postgres.js';
import { startRedis } from '../tests/support/redis.js';

const BATCH = 10_000;
/** The overview's own pace. */
const POLL_MS = 2000;
const WINDOW_MS = 350;
const STORES = {
  redis: startRedis,
  postgres: startPostgres,
  sqlite() {
    const folder = mkdtempSync(join(tmpdir(), 'jobmap-'));
    return { url: `sqlite:${folder}/jobs.db`, stop: () => rmSync(folder, { recursive: true }) };
  },
};
const quiet = { ...console, warn() {}, error() {} };
const show = (label, value) => console.log(`${label.padEnd(44)} ${value}`);

/** 20,000 failed, 50,000 done, 100,000 delayed and 830,000 waiting. */
async function fill(queue) {
  let customer = 0;
  const add = async (batches, name, options) => {
    const job = () => ({ name, payload: { customer: `c${customer++}`, text: 'x'.repeat(60) }, ...options });
    for (let batch = 0; batch < batches; batch++) await queue.addJobs(Array.from({ length: BATCH }, job));
  };
  await add(2, 'bad', { attempts: 1 });
  await add(5, 'ok');
  await queue.drain({ concurrency: 100 });
  await add(10, 'ok', { delay: '1h' });
  await add(83, 'ok');
}

/** Until the whole answer, or until the first line that has `text`. */
async function time(url, text) {
  const startedAt = performance.now();
  const response = await fetch(url);
  if (!response.ok) throw new Error(await response.text());
  for await (const chunk of response.body) if (text && Buffer.from(chunk).includes(text)) break;
  return `${Math.round(performance.now() - startedAt)} ms`;
}

/** Short windows with and without one poll in them take turns, and the loss is scaled to the page's pace. */
async function slowdown(queue, base) {
  const counts = [0, 0];
  let side = 0;
  queue.setHandler('ok', () => void counts[side]++);
  void queue.run({ concurrency: 100 });
  await sleep(WINDOW_MS);
  counts.fill(0);
  const spentMs = [0, 0];
  for (side of [0, 1, 1, 0, 1, 0, 0, 1]) {
    const startedAt = performance.now();
    await Promise.all([sleep(WINDOW_MS), side && time(`${base}queues`), side && time(`${base}charts`)]);
    spentMs[side] += performance.now() - startedAt;
  }
  if ((await queue.stats()).waiting === 0) throw new Error('The jobs ran out. Shorten WINDOW_MS.');
  const [closed, open] = counts.map((count, index) => (count / spentMs[index]) * 1000);
  show('jobs a second, without and with a poll', `${Math.round(closed)}, ${Math.round(open)}`);
  show('slowdown at one poll in 2 s', `${(((1 - open / closed) * 100 * WINDOW_MS) / POLL_MS).toFixed(1)}%`);
}

if (process.send) {
  process.send((await serve({ url: process.argv[2], port: 0 })).url);
} else {
  const store = await STORES[process.argv[2]]();
  const queue = createQueue({ url: store.url, logger: quiet, retention: { done: true } });
  queue.setHandlers({ ok() {}, bad: ({ payload }) => Promise.reject(new Error(`No ${payload.customer}`)) });
  await fill(queue);
  const server = fork(new URL(import.meta.url), [store.url]);
  try {
    const [url] = await once(server, 'message');
    const base = `${url}/dashboard/`;
    const [{ id }] = (await queue.listJobs({ limit: 1 })).jobs;
    show('the page', await time(url));
    const lists = ['', 'waiting', 'delayed', 'done', 'failed'].map(
      (status) => `jobs${status && `?status=${status}`}`,
    );
    for (const path of [
      'queues',
      'charts',
      ...lists,
      `jobs/${id}`,
      'workflows?status=done',
      'schedules',
      'limits',
      'workers',
    ])
      show(path, await time(base + path));
    show('failures, first groups', await time(`${base}failures`, '"count"'));
    show('failures, all 20,000', await time(`${base}failures`));
    show('search, a match 5,000 jobs back', await time(`${base}jobs?text=c995000`, '"id"'));
    show('search, a match 100,000 jobs back', await time(`${base}jobs?text=c900000`, '"id"'));
    await slowdown(queue, base);
  } finally {
    server.kill();
    await queue.close();
    await store.stop();
  }
}
