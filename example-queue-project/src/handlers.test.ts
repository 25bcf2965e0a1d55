import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createTestQueue } from 'jobmap/testing';
import { defaults, handlers } from './handlers.js';
import type { Order, ShopJobs } from './jobs.js';

const newShop = () => createTestQueue<ShopJobs>({ defaults }).setHandlers(handlers);
const order: Order = {
  number: 7,
  email: 'customer@example.com',
  card: 'valid',
  lines: [{ item: 'tea', cents: 450, quantity: 2 }],
  placedAt: new Date(),
};

test('a charge adds up the order and queues its receipt', async () => {
  const shop = newShop();
  const { cents } = await shop.perform('charge-order', { payload: order });
  assert.equal(cents, 900);
  shop.assertEnqueued('send-email', { payload: { to: order.email, subject: /^Receipt/ } });
});

test('a declined card is not tried again, and sends no mail', async () => {
  const shop = newShop();
  await shop.addJob('charge-order', { payload: { ...order, card: 'expired' } });
  await shop.drain();
  shop.assertFailed('charge-order', { error: 'CardDeclined', attempt: 1 });
  shop.refuteEnqueued('send-email');
});

test('both mails go out in the end, though the mail server is busy at first', async () => {
  const shop = newShop();
  await shop.addJob('charge-order', { payload: order });
  await shop.drainFor('1m');
  shop.assertCompleted('send-email', { count: 2 });
});
