import { describe, expect, test, vi } from 'vitest';
import { deferred, heard, jobCount, nextTurn, openQueue, refusal } from './queues.js';

const pass = (_, next) => next();
const names = (chain) => chain.entries().map(({ name }) => name);

describe('a chain', () => {
  test('is ordered by phase, and within a phase as it was built', () => {
    const { exec } = openQueue().middleware;
    exec
      .add('last', pass, { phase: 'finalize' })
      .add('b', pass)
      .prepend('a', pass)
      .add('auth', pass, { phase: 'guard' })
      .insertAfter('auth', 'quota', pass)
      .insertBefore('last', 'flush', pass)
      .add('c', pass);
    expect(names(exec)).toEqual(['auth', 'quota', 'a', 'b', 'c', 'flush', 'last']);
    expect([exec.remove('b'), exec.remove('b'), exec.has('b'), exec.has('a')]).toEqual([
      true,
      false,
      false,
      true,
    ]);
    exec.clear();
    expect(names(exec)).toEqual([]);
  });

  test('refuses a repeated name, an unknown neighbour and an unknown phase', async () => {
    const push = openQueue().middleware.push.add('a', pass);
    await refusal(() => push.add('a', pass), 'INVALID_OPTION', /already has a middleware named "a"/);
    await refusal(() => push.insertAfter('x', 'b', pass), 'INVALID_OPTION', /no middleware named "x"/);
    await refusal(() => push.add('b', pass, { phase: 'early' }), 'INVALID_OPTION', /one of "guard"/);
    await refusal(() => push.add(pass), 'INVALID_OPTION', /"name" must be a string/);
    expect(names(push)).toEqual(['a']);
  });
});

describe('exec middleware', () => {
  async function outcome(middleware, handler) {
    const queue = openQueue().setHandler('job', handler);
    queue.on('afterFail', () => {});
    for (const [index, each] of [middleware].flat().entries()) queue.middleware.exec.add(`m${index}`, each);
    const id = await queue.addJob('job', { payload: 1, attempts: 1 });
    await queue.drain();
    const { status, result, errors } = await queue.getJob(id);
    return status === 'done' ? { result } : { error: errors[0].message };
  }
  const broken = () => {
    throw new Error('broken');
  };

  test('wraps the handler like an onion, and keeps its result', async () => {
    const steps = [];
    const layer = (name) => async (_, next) => {
      steps.push(`${name} in`);
      steps.push(`${name} out with ${await next()}`);
    };
    expect(await outcome([layer('a'), layer('b')], () => 7)).toEqual({ result: 7 });
    expect(steps).toEqual(['a in', 'b in', 'b out with 7', 'a out with 7']);
  });

  test('may replace the payload and the result', async () => {
    const middleware = async (job, next) => {
      job.payload += 1;
      return (await next()) * 10;
    };
    expect(await outcome(middleware, ({ payload }) => payload)).toEqual({ result: 20 });
  });

  test("may skip the handler, fail the attempt, or catch the handler's error", async () => {
    const catching = async (_, next) => {
      try {
        await next();
      } catch {}
    };
    expect(await outcome(() => 'cached', broken)).toEqual({ result: 'cached' });
    expect(await outcome(broken, () => 7)).toEqual({ error: 'broken' });
    expect(await outcome(catching, broken)).toEqual({ result: undefined });
    expect(await outcome((_, next) => next().catch(() => 'spare'), broken)).toEqual({ result: 'spare' });
    expect(await outcome((_, next) => next().finally(() => {}), broken)).toEqual({ error: 'broken' });
  });

  test('that forgets to await next() hides neither a result nor a failure', async () => {
    const forgetful = (_, next) => void next();
    const slowAndForgetful = async (_, next) => {
      next();
      await nextTurn();
    };
    for (const middleware of [forgetful, slowAndForgetful]) {
      expect(await outcome(middleware, () => nextTurn().then(() => 7))).toEqual({ result: 7 });
      expect(await outcome(middleware, () => nextTurn().then(broken))).toEqual({ error: 'broken' });
      expect(await outcome(middleware, broken)).toEqual({ error: 'broken' });
    }
  });

  test('cannot run the handler twice', async () => {
    const handler = vi.fn();
    const { error } = await outcome((_, next) => next().then(next), handler);
    expect(error).toBe('The middleware "m0" called next() twice.');
    expect(handler).toHaveBeenCalledOnce();
  });
});

describe('push middleware', () => {
  test('may change the payload, meta and options, and leaves the caller its own objects', async () => {
    const queue = openQueue({ defaults: { meta: { app: 'shop' } } });
    const pushes = heard(queue, 'beforePush');
    queue.middleware.push.add('enrich', (job, next) => {
      Object.assign(job, { payload: job.payload + 1, priority: 5 });
      job.meta.trace = job.id;
      return next();
    });
    const request = Object.freeze({ payload: 1, meta: Object.freeze({ user: 'a' }) });
    const id = await queue.addJob('job', request);
    const meta = { app: 'shop', user: 'a', trace: id };
    expect(await queue.getJob(id)).toMatchObject({ payload: 2, priority: 5, meta });
    expect(pushes).toMatchObject([{ payload: 2 }]);
  });

  test.for([
    ['throws', () => Promise.reject(new Error('no entry')), /^no entry$/],
    ['does not call next()', () => {}, /did not call next\(\) for "bad"/],
    ['sets a bad option', (job, next) => Object.assign(job, { delay: -1 }) && next(), /"delay"/],
  ])('that %s for one job refuses the whole call', async ([, middleware, message]) => {
    const queue = openQueue();
    queue.middleware.push.add('gate', (job, next) => (job.name === 'bad' ? middleware(job, next) : next()));
    await expect(queue.addJobs([{ name: 'a' }, { name: 'bad' }, { name: 'b' }])).rejects.toThrow(message);
    expect(await jobCount(queue)).toBe(0);
  });

  test('of one addJobs meet at a barrier, and their jobs keep their order', async () => {
    const queue = openQueue();
    const gate = deferred();
    const returned = [];
    queue.middleware.push.add('slow', async ({ name }, next) => {
      if (name === 'first') await gate.promise;
      returned.push(await next());
    });
    const adding = queue.addJobs([{ name: 'first' }, { name: 'second' }]);
    expect(await jobCount(queue)).toBe(0);
    expect(returned).toEqual([]);
    gate.resolve();
    const ids = await adding;
    expect((await queue.listJobs()).jobs.map(({ id }) => id)).toEqual(ids);
    expect(returned.sort()).toEqual(ids);
  });

  test('cannot make a failed add look stored, or a stored one look failed', async () => {
    const queue = openQueue();
    const errors = heard(queue, 'error');
    queue.middleware.push.add('contrary', (_, next) =>
      next().then(
        () => Promise.reject(new Error('too late')),
        () => 'fine',
      ),
    );
    await refusal(() => queue.addJob('job', { payload: () => {} }), 'UNSTORABLE_VALUE', /function/);
    expect(await queue.status(await queue.addJob('job'))).toBe('waiting');
    expect(errors).toMatchObject([{ code: 'CALLBACK_FAILED', message: expect.stringMatching(/too late/) }]);
  });
});
