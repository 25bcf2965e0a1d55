import { describe, expect, test } from 'vitest';
import { chain, createQueue, NonRetryableError } from '../../src/index.js';
import { createFetchHandler, push } from '../../src/plugins/push/index.js';
import { SIGNATURE_HEADER, sign } from '../../src/plugins/push/signature.js';
import { QUIET } from '../server/scene.js';

const secret = 'a secret of some length';
const url = 'http://localhost/jobs?key=hidden';
const AT_ONCE = { backoff: { delay: '0s' } };

function pair({ onTestFinished }, handlers, answer) {
  const receiver = createQueue({ url: 'memory:', logger: QUIET }).setHandlers(handlers);
  const handle = createFetchHandler(receiver, { secret: ['the secret that came before', secret] });
  const fetch = answer ?? ((to, init) => handle(new Request(to, init)));
  const queue = createQueue({
    url: 'memory:',
    logger: QUIET,
    plugins: [push({ url, secret, jobs: ['job'], fetch })],
  });
  onTestFinished(() => Promise.all([queue.close(), receiver.close()]));
  const outcome = async (options) => {
    const id = await queue.addJob('job', { ...AT_ONCE, ...options });
    await queue.drain();
    return queue.getJob(id);
  };
  return { queue, handle, outcome };
}

describe.concurrent('push delivery', () => {
  test('a job is retried, snoozed and done by a handler elsewhere, with its values intact', async (context) => {
    const job = async ({ payload, attempt, meta, update, snooze }) => {
      if (attempt === 1) throw new RangeError('not yet');
      if (meta.napped) return payload + 1n;
      await update({ meta: { napped: true } });
      throw snooze('0s');
    };
    expect(await pair(context, { job }).outcome({ payload: 1n })).toMatchObject({
      result: 2n,
      attempt: 2,
      errors: [{ name: 'RangeError', message: 'not yet' }],
    });
  });

  test('a step gets the results before it', async (context) => {
    const { queue } = pair(context, { job: ({ parentResults }) => parentResults.length });
    const id = await queue.workflows.start(chain({ name: 'job' }, { name: 'job' }));
    await queue.drain();
    expect(await queue.workflows.waitFor(id)).toEqual([0, 1]);
  });

  test('an error that is not retryable ends the job, and a slow handler fails its attempt', async (context) => {
    const job = ({ payload }) =>
      payload ? Promise.reject(new NonRetryableError('no')) : new Promise(() => {});
    const { outcome } = pair(context, { job });
    expect(await outcome({ payload: true })).toMatchObject({ status: 'failed', attempt: 1 });
    expect((await outcome({ ttr: '30ms', attempts: 1 })).errors).toMatchObject([{ code: 'TTR_EXCEEDED' }]);
  });

  test.for([
    ['a site that answers anything with 200', async () => Response.json({})],
    ['an unreachable site', () => Promise.reject(new Error('down'))],
    ['a receiver without the handler', undefined],
  ])('%s completes no job', async ([, answer], context) => {
    const { status, errors } = await pair(context, { other() {} }, answer).outcome({ attempts: 2 });
    expect([status, ...errors.map(({ code }) => code)]).toEqual([
      'failed',
      'DELIVERY_FAILED',
      'DELIVERY_FAILED',
    ]);
    expect(errors[0].message).not.toContain('hidden');
  });

  test('unsigned, stale, altered and wrongly signed requests run nothing', async (context) => {
    let runs = 0;
    const { handle } = pair(context, { job: () => runs++ });
    const body = JSON.stringify({
      id: 'id',
      queue: 'default',
      name: 'job',
      payload: '',
      spec: '',
      state: '',
    });
    const status = async (signature) =>
      (
        await handle(
          new Request(url, { method: 'POST', body, headers: { [SIGNATURE_HEADER]: await signature } }),
        )
      ).status;
    const now = Date.now();
    const bad = [
      '',
      sign(secret, body, now - 600_000),
      sign(secret, `${body} `, now),
      sign('another', body, now),
    ];
    expect([await Promise.all(bad.map(status)), runs]).toEqual([[401, 401, 401, 401], 0]);
    expect([await status(sign(secret, body, now)), runs]).toEqual([200, 1]);
  });
});
