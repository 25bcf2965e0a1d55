import { format } from 'node:util';
import pino from 'pino';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { SchemaError } from '../../src/index.js';
import { backoffMs, DEFAULT_BACKOFF } from '../../src/worker/retry.js';
import { heard, jobCount, openQueue, recordingLogger, refusal, sharedQueues } from './queues.js';

const echo = ({ payload }) => payload;
const busy = () => Promise.reject(new Error('busy'));

async function afterRun(queue, name, options) {
  const id = await queue.addJob(name, options);
  await queue.drain();
  return queue.getJob(id);
}

describe('schemas', () => {
  const order = z.object({
    lines: z.array(z.object({ count: z.number() })),
    note: z.string().default('none'),
  });

  test('a mismatch names each path, and stores nothing', async () => {
    const queue = openQueue({ schemas: { order } });
    const jobs = [{ name: 'free' }, { name: 'order', payload: { lines: [{ count: '1' }], note: 2 } }];
    const message = /^jobs\[1\]: The payload of "order".*payload\.lines\[0\]\.count: /;
    const error = await refusal(() => queue.addJobs(jobs), 'SCHEMA_MISMATCH', message);
    expect(error).toBeInstanceOf(SchemaError);
    expect(error.issues.map(({ path }) => path)).toEqual(['payload.lines[0].count', 'payload.note']);
    expect(await jobCount(queue)).toBe(0);
  });

  test('the input is stored, and the handler gets the output, transformed once', async () => {
    const queue = openQueue({ schemas: { job: z.number().transform((n) => n * 2) } }).setHandlers({
      job: echo,
    });
    expect(await afterRun(queue, 'job', { payload: 1 })).toMatchObject({ payload: 1, result: 2 });
  });

  test('an asynchronous schema is awaited on both sides', async () => {
    const job = z
      .string()
      .refine(async (text) => text !== 'taken', 'is taken')
      .transform(async (text) => text.toUpperCase());
    const queue = openQueue({ schemas: { job } }).setHandlers({ job: echo });
    const jobs = ['free', 'taken', 'taken'].map((payload) => ({ name: 'job', payload }));
    await refusal(() => queue.addJobs(jobs), 'SCHEMA_MISMATCH', /^jobs\[1\].*payload: is taken/);
    expect(await jobCount(queue)).toBe(0);
    expect(await afterRun(queue, 'job', { payload: 'free' })).toMatchObject({ result: 'FREE' });
  });

  test("a stored job that the worker's schema refuses fails at once, without its handler", async () => {
    const open = sharedQueues();
    const handler = vi.fn();
    const id = await open().addJob('order', { payload: { old: true } });
    const worker = open({ schemas: { order }, logger: recordingLogger() }).setHandlers({ order: handler });
    await worker.drain();
    const errors = [{ code: 'SCHEMA_MISMATCH' }];
    expect(await worker.getJob(id)).toMatchObject({ status: 'failed', attempt: 1, errors });
    expect(handler).not.toHaveBeenCalled();
  });

  test('a payload is checked before push middleware and after exec middleware', async () => {
    const queue = openQueue({ schemas: { job: z.string() } }).setHandlers({ job: echo });
    const reshape = (change) => (job, next) => {
      job.payload = change(job.payload);
      return next();
    };
    const seal = vi.fn((text) => ({ sealed: text }));
    queue.middleware.push.add('seal', reshape(seal));
    queue.middleware.exec.add(
      'open',
      reshape(({ sealed }) => sealed),
    );
    await refusal(() => queue.addJob('job', { payload: 1 }), 'SCHEMA_MISMATCH', /payload/);
    expect(seal).not.toHaveBeenCalled();
    expect(await afterRun(queue, 'job', { payload: 'a' })).toMatchObject({
      payload: { sealed: 'a' },
      result: 'a',
    });
  });
});

describe('loggers', () => {
  const talk = ({ log }) => {
    log('resizing 100%s', { width: 3 });
    log.debug('details');
  };
  const context = { jobName: 'job', queue: 'default', attempt: 1, width: 3 };

  function consoleOutput(method) {
    const lines = [];
    const spy = vi.spyOn(console, method).mockImplementation((...args) => lines.push(format(...args)));
    onTestFinished(() => spy.mockRestore());
    return lines;
  }

  test("pino gets the fields as fields, and an error's stack", async () => {
    const lines = [];
    const logger = pino({ level: 'debug' }, { write: (line) => lines.push(JSON.parse(line)) });
    const queue = openQueue({ logger }).setHandlers({ job: talk, busy });
    const { id } = await afterRun(queue, 'job');
    await afterRun(queue, 'busy', { attempts: 1 });
    expect(lines).toMatchObject([
      { level: 30, msg: 'resizing 100%s', jobId: id, ...context },
      { level: 20, msg: 'details' },
      {
        level: 40,
        msg: 'A job failed for good: busy',
        err: { stack: expect.stringContaining('options.test') },
      },
    ]);
  });

  test('a console-shaped logger gets the message first, and needs no debug', async () => {
    const logger = { ...recordingLogger(), debug: undefined };
    const job = await afterRun(openQueue({ logger }).setHandlers({ job: talk }), 'job');
    expect(job.status).toBe('done');
    expect(logger.lines).toMatchObject([{ level: 'info', message: 'resizing 100%s', fields: context }]);
  });

  test.for([
    ['by default', undefined, /^\[jobmap\] resizing 100%s \{.*width: 3/s, 0],
    ['when given', console, /^resizing 100%s \{.*width: 3/s, 1],
  ])('the console, %s, prints a % as text', async ([, logger, line, debugLines]) => {
    const [info, debug] = [consoleOutput('info'), consoleOutput('debug')];
    await afterRun(openQueue({ logger }).setHandlers({ job: talk }), 'job');
    expect(info).toEqual([expect.stringMatching(line)]);
    expect(debug).toHaveLength(debugLines);
  });

  test('a logger that throws fails no job', async () => {
    const printed = consoleOutput('error');
    const logger = { ...recordingLogger(), info: () => JSON.parse('{') };
    expect((await afterRun(openQueue({ logger }).setHandlers({ job: talk }), 'job')).status).toBe('done');
    expect(printed).toEqual([expect.stringMatching(/The logger threw.*resizing/)]);
  });
});

describe('serializers', () => {
  const urls = {
    stringify: (value) => JSON.stringify(value),
    parse: (text) => JSON.parse(text, (key, value) => (key === 'link' ? new URL(value) : value)),
  };

  test('one serves payloads, results, progress and meta', async () => {
    const value = { link: new URL('file:///a') };
    const queue = openQueue({ serializer: urls });
    queue.setHandler('job', (job) => job.progress(job.meta).then(() => job.payload));
    const job = await afterRun(queue, 'job', { payload: value, meta: value });
    for (const field of ['payload', 'result', 'progress', 'meta']) expect(job[field]).toStrictEqual(value);
  });

  test('what one throws, gives that is no text, or makes too long is refused', async () => {
    const queue = openQueue({ serializer: JSON, maxPayloadBytes: 10 });
    await refusal(() => queue.addJob('job', { payload: 1n }), 'UNSTORABLE_VALUE', /payload.*BigInt/);
    await refusal(
      () => queue.addJob('job', { payload: echo }),
      'UNSTORABLE_VALUE',
      /must return well-formed text/,
    );
    await refusal(() => queue.addJob('job', { payload: 'x'.repeat(9) }), 'TOO_LARGE', /10 bytes/);
    expect(await jobCount(queue)).toBe(0);
  });

  test('a job written with another one can be shown, and says why its payload is missing', async () => {
    const open = sharedQueues();
    const id = await open().addJob('job', { payload: new Date() });
    const unreadable = expect.stringMatching(/another "serializer"/);
    expect(await open({ serializer: JSON }).getJob(id)).toMatchObject({ payload: undefined, unreadable });
  });

  test('a handler gets a copy, made when the job was added', async () => {
    const queue = openQueue().setHandlers({ job: echo });
    const payload = { count: 1 };
    const running = afterRun(queue, 'job', { payload });
    payload.count++;
    expect((await running).result).toEqual({ count: 1 });
  });
});

describe('defaults', () => {
  test("a job's options go over its name's defaults, and those over the overall ones", async () => {
    const byName = { report: { priority: 2, delay: '1h', meta: { b: 2 } } };
    const queue = openQueue({ defaults: { priority: 1, tags: ['all'], meta: { a: 1, b: 1 }, byName } });
    const ids = await queue.addJobs([
      { name: 'other' },
      { name: 'report', priority: undefined },
      { name: 'report', priority: 0, runAt: new Date(), tags: [], meta: { c: 3 } },
    ]);
    expect(await Promise.all(ids.map((id) => queue.getJob(id)))).toMatchObject([
      { priority: 1, status: 'waiting', tags: ['all'], meta: { a: 1, b: 1 } },
      { priority: 2, status: 'delayed', tags: ['all'], meta: { a: 1, b: 2 } },
      { priority: 0, status: 'waiting', tags: [], meta: { a: 1, b: 2, c: 3 } },
    ]);
  });

  test("the producer's are stored with the job, the worker's fill in the rest, and then five attempts hold", async () => {
    const open = sharedQueues();
    const attemptsWith = async (producer, worker) => {
      const id = await open({ defaults: { attempts: producer } }).addJob('busy');
      const queue = open({
        defaults: { attempts: worker, backoff: { delay: '0s' } },
        logger: recordingLogger(),
      });
      await queue.setHandlers({ busy }).drain();
      return (await queue.getJob(id)).attempt;
    };
    expect([await attemptsWith(2, 3), await attemptsWith(undefined, 3), await attemptsWith()]).toEqual([
      2, 3, 5,
    ]);
  });

  test('a backoff function gets the attempt and error; one that gives no duration is reported', async () => {
    const backoff = vi.fn().mockReturnValueOnce('0s').mockReturnValueOnce('1h').mockReturnValueOnce(5);
    const queue = openQueue({ defaults: { backoff } }).setHandlers({ busy });
    const errors = heard(queue, 'error');
    const job = await afterRun(queue, 'busy');
    expect(backoff.mock.calls).toEqual([1, 2].map((attempt) => [attempt, new Error('busy')]));
    expect(job.runAt - job.errors[1].at).toBeGreaterThanOrEqual(3_600_000);

    expect((await afterRun(queue, 'busy')).errors).toHaveLength(1);
    expect(errors).toMatchObject([
      { code: 'CALLBACK_FAILED', message: expect.stringMatching(/needs a unit/) },
    ]);
  });

  test('backoff grows by its type, strays by its jitter, and never passes its cap', () => {
    const waits = (more, random = 0.5) =>
      [1, 2, 3, 9999].map((attempt) => backoffMs({ ...DEFAULT_BACKOFF, ...more }, attempt, random));
    expect(waits({})).toEqual([1000, 2000, 4000, 300_000]);
    expect(waits({}, 0)).toEqual([750, 1500, 3000, 225_000]);
    expect(waits({}, 1)).toEqual([1250, 2500, 5000, 300_000]);
    expect(waits({ type: 'linear' })).toEqual([1000, 2000, 3000, 300_000]);
    expect(waits({ type: 'fixed' })).toEqual([1000, 1000, 1000, 1000]);
  });
});
