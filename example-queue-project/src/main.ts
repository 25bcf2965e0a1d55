import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createQueue } from 'jobmap';
import { defaults, handlers } from './handlers.js';
import type { Order, ShopJobs } from './jobs.js';

const scratch = mkdtempSync(join(tmpdir(), 'shop-'));
const queue = createQueue<ShopJobs>({
  url: process.env.JOBMAP_URL ?? `sqlite:${join(scratch, 'jobs.db')}`,
  defaults,
});

const unfinished = new Set<string>();
const finish = (id: string): void => {
  unfinished.delete(id);
  if (unfinished.size === 0) void queue.stop();
};

queue.on('beforePush', ({ id }) => unfinished.add(id));
queue.on('afterPush', ({ name }) => console.log(`added ${name}`));
queue.on('afterError', ({ name, attempt, error, willRetry }) => {
  if (willRetry) console.log(`retrying ${name} after attempt ${attempt}: ${error.message}`);
});
queue.on('afterFail', ({ id, name, error }) => {
  console.log(`dead letter ${name}: ${error.message}`);
  finish(id);
});
queue.on('afterExec', (job) => {
  // Checking the name narrows the payload and the result.
  if (job.name === 'charge-order') {
    console.log(`result of order ${job.payload.number}: ${job.result.receipt}, ${job.result.cents} cents`);
  }
  finish(job.id);
});

const order = (number: number, card: string): Order => ({
  number,
  card,
  email: `customer${number}@example.com`,
  lines: [{ item: 'tea', cents: 450, quantity: 2 }],
  placedAt: new Date(),
});

await queue.addJob('charge-order', { payload: order(1, 'valid'), tags: ['web'] });
await queue.addJob('charge-order', { payload: order(2, 'expired') });
await queue.setHandlers(handlers).run({ concurrency: 4 });

console.log('at the end:', JSON.stringify(await queue.stats()));
await queue.close();
rmSync(scratch, { recursive: true });
