import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { PartialAddError } from '../../drivers/sqs/index.js';
import { failEntries, heard, range, sqsScenes } from '../support/sqs-scene.js';

const newScene = sqsScenes();
const payloadOf = ({ MessageBody }) => JSON.parse(JSON.parse(MessageBody).payload);
const jobs = (count, more = {}) => range(count).map((payload) => ({ name: 'job', payload, ...more }));

describe.concurrent('adding to SQS', () => {
  test('concurrent adds share batches of ten', async (context) => {
    const scene = await newScene(context);
    const queue = scene.open();
    await Promise.all(range(95).map((payload) => queue.addJob('job', { payload })));
    expect(scene.requests.filter(({ action }) => action === 'SendMessageBatch')).toHaveLength(10);
    expect(await queue.stats()).toMatchObject({ waiting: 95, delayed: 0, reserved: 0, failed: 0 });
  });

  test('large jobs are split into batches by size', async (context) => {
    const scene = await newScene(context);
    await scene.open().addJobs(jobs(5, { payload: 'é'.repeat(200_000) }));
    const batches = scene.requests.filter(({ action }) => action === 'SendMessageBatch');
    expect(batches.map(({ input }) => input.Entries.length)).toEqual([2, 2, 1]);
  });

  test("a job over the queue's own size limit is refused, and nothing of its call is sent", async (context) => {
    const scene = await newScene(context, { attributes: { MaximumMessageSize: '2048' } });
    const adding = scene.open().addJobs([...jobs(1), { name: 'job', payload: 'x'.repeat(2000) }]);
    await expect(adding).rejects.toMatchObject({ code: 'TOO_LARGE' });
    expect(await scene.size()).toBe(0);
  });

  test('any text survives, in payloads, meta and groups', async (context) => {
    const queue = (await newScene(context)).open();
    const unit = fc.integer({ min: 0, max: 0xffff }).map((code) => String.fromCharCode(code));
    const texts = [
      ...fc.sample(fc.string({ unit, maxLength: 200 }), { seed: 4, numRuns: 50 }),
      '\ufffe\uffff😀',
    ];
    await queue.addJobs(
      texts.map((text, index) => ({ name: 'job', payload: [index, text], meta: { text }, group: 'é 😀' })),
    );
    const seen = [];
    queue.setHandler('job', ({ payload: [index, text], meta, group }) => {
      seen[index] = [text, meta.text, group];
    });
    await queue.drain({ concurrency: 10 });
    expect(seen).toEqual(texts.map((text) => [text, text, 'é 😀']));
  });

  test('an entry that SQS fails inside a batch is sent again by itself', async (context) => {
    const scene = await newScene(context);
    let faults = 2;
    scene.intercept = failEntries(
      'SendMessageBatch',
      (entry) => payloadOf(entry) === 1 && faults-- > 0 && 'InternalError',
    );
    await scene.open().addJobs(jobs(3));
    expect(scene.entries('SendMessageBatch').map(payloadOf)).toEqual([0, 1, 2, 1, 1]);
    expect(await scene.size()).toBe(3);
  });

  test('an entry that SQS refuses fails alone, and addJobs tells which', async (context) => {
    const scene = await newScene(context);
    const queue = scene.open();
    scene.intercept = failEntries(
      'SendMessageBatch',
      (entry) => payloadOf(entry) === 1 && 'InvalidMessageContents',
    );
    const ends = await Promise.allSettled(range(3).map((payload) => queue.addJob('job', { payload })));
    expect(ends.map(({ reason }) => reason?.code)).toEqual([undefined, 'STORE_REFUSED', undefined]);
    const error = await queue.addJobs(jobs(3)).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(PartialAddError);
    expect(error.failures.map(({ index }) => index)).toEqual([1]);
    expect(await scene.size()).toBe(4);
  });

  test('on a FIFO queue an entry is not sent again behind a later one of its group', async (context) => {
    const scene = await newScene(context, { fifo: true });
    let faults = 2;
    scene.intercept = failEntries(
      'SendMessageBatch',
      (entry) => payloadOf(entry) < 2 && faults-- > 0 && 'InternalError',
    );
    const adding = scene
      .open()
      .addJobs(['a', 'b', 'a'].map((group, payload) => ({ name: 'job', payload, group })));
    await expect(adding).rejects.toMatchObject({ failures: [{ index: 0 }], retryable: true });
    expect(scene.entries('SendMessageBatch').map(payloadOf)).toEqual([0, 1, 2, 1]);
  });

  test('on a standard queue, group names the tenant of a fair queue', async (context) => {
    const scene = await newScene(context);
    await scene.open().addJobs([...jobs(1, { group: 'acme' }), ...jobs(1)]);
    expect(scene.entries('SendMessageBatch').map((entry) => entry.MessageGroupId)).toEqual([
      'acme',
      undefined,
    ]);
  });

  test('on a FIFO queue, unique drops a repeat, and equal jobs without it both run', async (context) => {
    const queue = (await newScene(context, { fifo: true })).open();
    const done = heard(queue, 'afterExec');
    for (const [payload, unique] of [[1, 'clé 1'], [2, 'clé 1'], [3, { key: 'b', for: '5m' }], [4], [4]])
      await queue.addJob('job', { payload, unique });
    await queue.setHandler('job', () => {}).drain();
    expect(done.map(({ payload }) => payload)).toEqual([1, 3, 4, 4]);
  });

  test.for([
    [false, { priority: 1 }, 'priority'],
    [false, { deadline: new Date(Date.now() + 60_000) }, 'deadline'],
    [false, { queue: 'other' }, 'queue'],
    [false, { tx: {} }, 'tx'],
    [false, { ttr: '13h' }, 'ttr'],
    [false, { unique: 'key' }, 'unique'],
    [true, { delay: '1s' }, 'delay'],
    [true, { unique: { key: 'key', for: '1h' } }, 'unique.for'],
    [true, { unique: { key: 'key', onConflict: 'reject' } }, 'unique.onConflict'],
  ])('with FIFO %s, %j is refused', async ([fifo, options, named], context) => {
    const scene = await newScene(context, { fifo });
    const queue = scene.open();
    await queue.ready();
    await expect(queue.addJob('job', options)).rejects.toMatchObject({
      code: 'UNSUPPORTED',
      message: expect.stringContaining(`"${named}"`),
    });
    expect(await scene.size()).toBe(0);
  });

  test("close sends what is pending, and leaves the user's client open", async (context) => {
    const scene = await newScene(context);
    const queue = scene.open();
    scene.client.destroy = () => expect.unreachable();
    const adding = queue.addJobs(jobs(25));
    await queue.close();
    expect(await scene.size()).toBe(25);
    expect(await adding).toHaveLength(25);
  });
});
