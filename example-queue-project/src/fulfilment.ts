import { defineWorkflow, NonRetryableError } from 'jobmap';
import type { Order } from './jobs.js';
import { charge } from './services.js';

/** If a step fails for good, those that are done are undone, the latest first. */
export const fulfilment = defineWorkflow<Order & { country: string }>('fulfilment')
  .step('reserve-stock', ({ payload }) => payload.lines.map(({ item }) => item), {
    compensate: ({ result }) => console.log(`  back on the shelf: ${result.join(', ')}`),
  })
  .step('charge', ({ id, payload, signal }) => charge(id, payload.card, signal), {
    after: ['reserve-stock'],
    nonRetryableErrors: ['CardDeclined'],
    compensate: ({ result }) => console.log(`  refunded ${result}`),
  })
  .step('declare-customs', ({ payload }) => `CN22-${payload.number}`, {
    after: ['reserve-stock'],
    when: ({ payload }) => payload.country !== 'NL',
  })
  .step(
    'ship',
    ({ payload, parentResults }) => {
      if (payload.country === 'AQ') throw new NonRetryableError('No carrier goes there.');
      return `parcel ${payload.number}, paid by ${parentResults.charge}`;
    },
    { after: ['charge', 'declare-customs'] },
  );
