import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { handlers } from './handlers.js';
import type { Order } from './jobs.js';
import { openQueue } from './queue.js';

const scratch = mkdtempSync(join(tmpdir(), 'shop-'));
const queue = await openQueue(process.env.JOBMAP_URL ?? `sqlite:${join(scratch, 'jobs.db')}`);

const added: string[] = [];
const ended = new Set<string>();
const finish = (id: string): void => {
  ended.add(id);
  if (added.every((each) => ended.has(each))) void queue.stop();
};

queue.on('afterPush', ({ id, name }) => {
  console.log(`added ${name}`);
  added.push(id);
});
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
queue.setHandlers(handlers);
await queue.run({ concurrency: 4 });

if ('stats' in queue) console.log('at the end:', JSON.stringify(await queue.stats()));
await queue.close();
rmSync(scratch, { recursive: true });
