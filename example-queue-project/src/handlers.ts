import type { Handlers, JobDefaults } from 'jobmap';
import type { ShopJobs } from './jobs.js';
import { charge, sendMail } from './services.js';

export const defaults: JobDefaults<ShopJobs> = {
  backoff: { type: 'exponential', delay: '200ms' },
  byName: { 'charge-order': { ttr: '30s', nonRetryableErrors: ['CardDeclined'] } },
};

export const handlers: Handlers<ShopJobs> = {
  'charge-order': async ({ id, payload: order, signal }, queue) => {
    const cents = order.lines.reduce((sum, line) => sum + line.cents * line.quantity, 0);
    const receipt = await charge(id, order.card, signal);
    const to = order.email;
    await queue.addJobs([
      { name: 'send-email', payload: { to, subject: `Receipt ${receipt} for order ${order.number}` } },
      { name: 'send-email', payload: { to, subject: `How was order ${order.number}?` }, delay: '1s' },
    ]);
    return { receipt, cents };
  },

  'send-email': ({ payload }) => sendMail(payload.to, payload.subject),
};
