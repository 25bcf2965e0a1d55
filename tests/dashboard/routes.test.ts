import { expect, test } from 'vitest';
import { draw } from '../../src/dashboard/drawing.js';
import { dashboardRoutes } from '../../src/dashboard/routes/index.js';
import { chain, group } from '../../src/index.js';
import { fail, scene } from './scene.js';

const many = (count, make) => Array.from({ length: count }, (_, index) => make(index));

test('the page and every route need a token, and every change one that may write', async () => {
  const { url } = await scene({ tokens: { write: 'w', read: 'r' }, basePath: '/ops' });
  for (const { method, path } of dashboardRoutes) {
    const status = async (token) =>
      (await fetch(url + path, { method, headers: { Authorization: `Bearer ${token}` } })).status;
    expect(await status('wrong'), path).toBe(401);
    expect((await status('r')) === 403, path).toBe(method === 'POST');
  }
});

test('a search reaches every queue, and sends a line for each read', async () => {
  const { queue, lines } = await scene();
  await queue.addJobs(many(2500, (n) => ({ name: 'bill', payload: { customer: `c${n}.` } })));
  await queue.addJob('bill', { payload: { customer: 'C7.' }, queue: 'other' });
  const found = await lines('jobs?text=c7.');
  expect(found).toHaveLength(4);
  expect(found.flatMap(({ jobs }) => jobs.map((job) => job.queue))).toEqual(['other', 'default']);
  expect((await lines('jobs?queue=default&limit=3')).flatMap(({ jobs }) => jobs)).toHaveLength(3);
  expect((await lines(`jobs?from=${Date.now() + 60_000}`)).flatMap(({ jobs }) => jobs)).toEqual([]);
});

test('failures are grouped by cause, and a retry takes one cause only', async () => {
  const { queue, lines, post } = await scene();
  await fail(queue, 'call', [
    'Order 12 of a@example.com',
    'Order 9931 of b@example.com',
    'HTTP 503',
    'HTTP 404',
  ]);
  const { groups } = (await lines('failures')).at(-1);
  expect(groups.map(({ error, count }) => [error, count])).toEqual([
    ['Error: Order # of #', 2],
    ['Error: HTTP 404', 1],
    ['Error: HTTP 503', 1],
  ]);
  expect(await (await post('jobs/retry', { status: 'failed', error: groups[0].error })).json()).toEqual({
    changed: 2,
  });
  expect(await queue.stats()).toMatchObject({ waiting: 2, failed: 2 });
});

test("cancelling what matches empties a group's line, and spares other jobs", async () => {
  const { queue, post } = await scene();
  await queue.addJobs(many(1500, (n) => ({ name: 'sync', group: n % 5 ? 'acme' : 'globex' })));
  expect(await (await post('jobs/cancel', { status: 'waiting', group: 'acme' })).json()).toEqual({
    changed: 1200,
  });
  expect(await queue.stats()).toMatchObject({ waiting: 300 });
});

test('bad input is refused and changes nothing', async () => {
  const { queue, ask, post } = await scene();
  await queue.addJob('a', {});
  for (const body of [
    {},
    { status: 'done' },
    { status: 'waiting', nmae: 'b' },
    { status: 'waiting', queue: '' },
    { status: 'waiting', from: 'x' },
  ])
    expect((await post('jobs/cancel', body)).status).toBe(400);
  for (const path of ['jobs?status=odd', 'jobs?limit=0', 'charts?range=1y', 'workflows?status=odd'])
    expect((await ask(path)).status).toBe(400);
  for (const path of ['jobs/none', 'workflows/none']) expect((await ask(path)).status).toBe(404);
  expect(await queue.stats()).toMatchObject({ waiting: 1 });
});

test('values that JSON cannot carry are shown as they are', async () => {
  const { queue, get } = await scene();
  const id = await queue.addJob('a', { payload: { big: 5n, set: new Set([1]) } });
  expect((await get(`jobs/${id}`)).values.payload).toBe('{ big: 5n, set: Set(1) { 1 } }');
});

test('a remote worker is listed with its jobs, and the server that serves it is no worker', async () => {
  const { queue, url, get } = await scene();
  const id = await queue.addJob('a', { payload: [] });
  for (const call of ['fetch', 'heartbeat']) {
    const body = JSON.stringify({ worker_id: 'py-1', queues: ['default'] });
    await fetch(`${url}/ojs/v1/workers/${call}`, {
      method: 'POST',
      body,
      headers: { 'Content-Type': 'application/json' },
    });
  }
  expect(await get('workers')).toMatchObject([{ id: 'py-1', state: 'remote', jobCount: 1, jobs: [{ id }] }]);
});

test('ended workflows are listed newest first', async () => {
  const { queue, get } = await scene();
  queue.setHandler('a', () => {});
  const ids = [];
  for (let count = 0; count < 4; count++) {
    ids.unshift(await queue.workflows.start(chain({ name: 'a' })));
    await queue.drain();
  }
  expect((await get('workflows?status=done&limit=3')).map(({ id }) => id)).toEqual(ids.slice(0, 3));
  expect(await get('workflows?status=done')).toHaveLength(4);
});

test('a wide or long workflow is drawn within bounds, with its failures in sight', async () => {
  const { queue } = await scene();
  queue.setHandler('part', ({ payload }) => (payload === 400 ? Promise.reject(new Error('no')) : 1));
  const wide = await queue.workflows.start(
    chain(group(many(500, (payload) => ({ name: 'part', payload, attempts: 1 }))), { name: 'part' }),
  );
  await queue.drain();
  const [first] = draw(await queue.workflows.get(wide)).columns;
  expect([first[0].status, first.at(-1)]).toEqual(['failed', { kind: 'more', count: 491, done: 491 }]);
  const long = await queue.workflows.start(chain(many(250, () => ({ name: 'part' }))));
  expect(draw(await queue.workflows.get(long)).undrawn).toBe(50);
});
