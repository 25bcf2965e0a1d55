// Serves the dashboard over a busy imaginary shop, in a temporary file: npm run demo. PORT chooses the port.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { createQueue, defineWorkflow } from 'jobmap';
import { serve } from 'jobmap/server';

const folder = mkdtempSync(join(tmpdir(), 'jobmap-demo-'));
const url = `sqlite:${join(folder, 'jobs.db')}`;
const open = (name) =>
  createQueue({
    url,
    name,
    logger: { ...console, warn() {}, error() {} },
    defaults: { attempts: 2, backoff: { type: 'fixed', delay: '2s' } },
  });
const [emails, images, webhooks, orders, reports] = ['emails', 'images', 'webhooks', 'orders', 'reports'].map(
  open,
);

const between = (low, high) => Math.round(low + Math.random() * (high - low));
const pick = (items) => items[between(0, items.length - 1)];
const wave = (periodSeconds) => 1 + Math.sin((Date.now() / 1000 / periodSeconds) * 2 * Math.PI);
const TENANTS = ['acme', 'globex', 'initech', 'umbrella', 'hooli'];

/** A handler that takes a while, and sometimes fails. */
const work =
  (ms, failureRate = 0, failure) =>
  async ({ payload, progress }) => {
    for (const percent of [25, 50, 75, 100]) {
      await sleep(between(ms / 8, ms / 3));
      if (ms > 1000) progress({ percent });
    }
    if (Math.random() < failureRate) throw failure(payload);
    return { ok: true };
  };

emails.setHandlers({
  'send-receipt': work(200, 0.04, ({ to }) => new Error(`Mailbox ${to} is full`)),
  'send-digest': work(600),
});
images.setHandler(
  'resize',
  work(1500, 0.1, ({ file }) => new RangeError(`${file} is larger than 8192 pixels`)),
);
webhooks.setHandler(
  'deliver',
  work(500, 0.2, ({ tenant }) =>
    pick([
      new Error(`${tenant}.example answered 503`),
      new Error(`Timed out after ${between(5000, 5100)} ms`),
    ]),
  ),
);

const declined = ({ order }) => new Error(`The card of order ${order} was declined`);
const fulfil = defineWorkflow('fulfil')
  .step('reserve-stock', work(2000), { after: [], compensate: work(500) })
  .step('check-fraud', work(3000), { after: [] })
  .step('charge-card', work(3000, 0.4, declined), { after: ['reserve-stock', 'check-fraud'] })
  .step('pack', work(5000), { after: ['charge-card'] })
  .step('print-label', work(2000), { after: ['charge-card'] })
  .step('send-invoice', work(1500), { after: ['charge-card'] })
  .step('ship', work(4000), { after: ['pack', 'print-label'] });
orders.workflows.register(fulfil);

await webhooks.limits.set({ eachGroup: true, concurrency: 2 });
await webhooks.limits.set({ group: 'acme', concurrency: 4, weight: 3 });
await emails.limits.set({ rate: { max: 50, per: '1s' } });
await emails.schedules.set('digest', { name: 'send-digest', every: '30s' });
await reports.schedules.set('nightly-sales', {
  name: 'sales-report',
  cron: '0 3 * * *',
  timezone: 'Europe/Berlin',
});
// This queue has no worker, which the dashboard points out.
for (const tenant of TENANTS) await reports.addJob('sales-report', { payload: { tenant } });

const server = await serve({ url, port: Number(process.env.PORT ?? 8080) });
console.log(`The dashboard is at ${server.url}. Stop it with Ctrl+C.`);
process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit());
for (const queue of [emails, images, webhooks, orders]) queue.run({ concurrency: queue === images ? 4 : 12 });

const some = (mean, add) => Promise.all(Array.from({ length: Math.floor(mean + Math.random()) }, add));
for (; ; await sleep(250)) {
  const [order, tenant] = [between(10_000, 99_999), pick(TENANTS)];
  await some(2 + 2 * wave(170), () =>
    emails.addJob('send-receipt', { payload: { order, to: `buyer${between(1, 999)}@example.com` } }),
  );
  await some(0.6 * wave(110), () =>
    images.addJob('resize', { payload: { file: `p${order}.png`, width: pick([320, 1280]) } }),
  );
  await some(1 + wave(70), () =>
    webhooks.addJob('deliver', { payload: { tenant, event: 'order.paid', order }, group: tenant }),
  );
  await some(0.08, () => orders.workflows.start(fulfil, { order, tenant }));
  await some(0.1, () => emails.addJob('send-digest', { payload: { tenant }, delay: '5 minutes' }));
}
