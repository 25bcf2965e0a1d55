import { createQueue, WorkflowError } from 'jobmap';
import { fulfilment } from './fulfilment.js';

const queue = createQueue({ url: process.env.JOBMAP_URL ?? 'memory:' });
queue.workflows.register(fulfilment);
queue.on('afterFail', ({ name, error }) => console.log(`  ${name} failed: ${error.message}`));
void queue.run({ concurrency: 4 });

for (const [index, country] of ['NL', 'AQ'].entries()) {
  console.log(`order to ${country}`);
  const id = await queue.workflows.start(fulfilment, {
    number: index + 1,
    country,
    card: 'valid',
    email: 'customer@example.com',
    lines: [{ item: 'tea', cents: 450, quantity: 2 }],
    placedAt: new Date(),
  });
  try {
    console.log(`  shipped ${(await queue.workflows.waitFor(id)).ship}`);
  } catch (error) {
    if (!(error instanceof WorkflowError)) throw error;
    console.log(`  ${error.run.steps.map(({ name, status }) => `${name} ${status}`).join(', ')}`);
  }
}
await queue.close();
