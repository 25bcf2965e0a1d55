import { register } from 'prom-client';
import { expect, test } from 'vitest';
import { verifyAudit } from '../../src/plugins/audit/index.js';
import { enterprise, lite, saas } from '../../src/plugins/presets/index.js';
import { openQueue, plainQueue, refusal } from './support.js';

test.for([
  ['lite', () => plainQueue({ plugins: lite() })],
  ['saas', () => plainQueue({ plugins: saas() })],
  ['enterprise', () => openQueue({ plugins: enterprise() })],
])('%s works as given', async ([name, open]) => {
  register.clear();
  const queue = open().setHandler('job', () => {});
  await queue.addJob('job');
  expect(await queue.processNext()).toBe(true);
  expect((await register.metrics()).includes('completed_total{queue="default",name="job"} 1')).toBe(
    name !== 'lite',
  );
  if (name === 'enterprise')
    await expect.poll(() => verifyAudit(queue)).toMatchObject({ ok: true, entries: 3 });
});

test('a plugin of a preset takes options, is replaced, or is left out', async () => {
  const plugins = saas({
    backpressure: { maxDepth: 1 },
    metrics: false,
    circuitBreaker: { name: 'mine', setup() {} },
  });
  expect(plugins.map(({ name }) => name)).toEqual(['backpressure', 'versions', 'mine']);
  const queue = openQueue({ plugins });
  await queue.addJob('job');
  await refusal(() => queue.addJob('job'), 'RATE_LIMITED', /full/);
  await refusal(() => lite({ audit: {} }), 'INVALID_OPTION', /no option "audit"/);
});
