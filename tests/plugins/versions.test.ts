import { expect, test } from 'vitest';
import { z } from 'zod';
import { firstVersion, versions } from '../../src/plugins/versions/index.js';
import { heard, refusal, sharedQueues, until } from './support.js';

const v1 = firstVersion(z.object({ name: z.string() }));
const v2 = v1.next(({ name }) => ({ names: name.split(' ') }));
const v3 = v2.next(async ({ names }) => ({ first: names[0].trim() }), z.object({ first: z.string() }));
const echo = ({ payload }) => payload;
const knowing = (open, greet) =>
  open({ plugins: [versions({ greet }, { putOffFor: '20ms' })] }).setHandler('greet', echo);

test('payloads of every older version reach the handler as the latest', async () => {
  const open = sharedQueues();
  const ids = [
    await open().addJob('greet', { payload: { name: 'a b' } }),
    await knowing(open, v2).addJob('greet', { payload: { names: ['a'] } }),
    await knowing(open, v3).addJob('greet', { payload: { first: 'a' } }),
  ];
  const worker = knowing(open, v3);
  await worker.drain();
  for (const id of ids) expect(await worker.waitFor(id)).toEqual({ first: 'a' });
});

test('a newer version waits for a newer worker, visibly, and uses no attempt', async () => {
  const open = sharedQueues();
  const [old, current] = [knowing(open, v1), knowing(open, v3)];
  const errors = heard(old, 'error');
  const id = await current.addJob('greet', { payload: { first: 'a' }, attempts: 1 });
  await old.drain();
  expect(errors).toMatchObject([{ code: 'MISSING_HANDLER' }]);
  await until(() => current.processNext());
  expect(await current.getJob(id)).toMatchObject({ status: 'done', attempt: 1 });
});

test.for([
  [{ name: 7 }, 1, /payload.name/],
  [{ names: [] }, 2, /from version 2 to 3 threw/],
  [{ name: 'a' }, 'one', /is no version/],
])('the invalid %o of version %s fails at once', async ([payload, payloadVersion, message]) => {
  const open = sharedQueues();
  const worker = knowing(open, v3);
  const failures = heard(worker, 'afterFail');
  await open().addJob('greet', { payload, meta: { payloadVersion } });
  await worker.drain();
  expect(failures).toMatchObject([
    { attempt: 1, error: { name: 'SchemaError', message: expect.stringMatching(message) } },
  ]);
  await refusal(() => worker.addJob('greet', { payload }), 'SCHEMA_MISMATCH', /first/);
});
