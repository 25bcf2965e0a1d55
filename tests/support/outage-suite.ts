import { describe, test } from 'vitest';
import { range, stage, until } from './processes.js';
import { startProxy } from './proxy.js';

/** A worker outlives its server. `url()` gives the server's loopback URL. */
export function testOutages(url) {
  async function stageBehindProxy(context) {
    const proxy = await startProxy(await url());
    context.onTestFinished(() => proxy.close());
    const { queue, open } = stage(context, { url: await url() });
    const remote = open({ url: proxy.url });
    const errors = [];
    remote.on('error', (error) => errors.push(error));
    return { proxy, queue, remote, errors };
  }

  describe.concurrent('through outages', () => {
    test('while the server is away, adds fail clearly and outcomes are kept; then work resumes', async (context) => {
      const { proxy, queue, remote, errors } = await stageBehindProxy(context);
      let runs = 0;
      remote.setHandler('job', () => {
        if (++runs > 1) return runs;
        proxy.mode = 'refuse';
        proxy.cut();
        return 'kept';
      });
      const first = await queue.addJob('job');
      void remote.run();
      await until(() => runs === 1);
      await context
        .expect(remote.addJob('job'))
        .rejects.toMatchObject({ code: 'STORE_UNAVAILABLE', retryable: true });
      context.expect(await remote.health()).toMatchObject({ ok: false });
      await until(() => errors.length > 0);
      proxy.mode = 'pass';
      context.expect(await queue.waitFor(first)).toBe('kept');
      context.expect(await queue.waitFor(await queue.addJob('job'))).toBe(2);
      await until(async () => (await remote.health()).ok);
    });

    test('a worker that starts while the server is away works once it is there', async (context) => {
      const { proxy, queue, remote, errors } = await stageBehindProxy(context);
      proxy.mode = 'refuse';
      void remote.setHandler('job', () => 'ran').run();
      await until(() => errors.length > 0);
      proxy.mode = 'pass';
      context.expect(await queue.waitFor(await queue.addJob('job'))).toBe('ran');
    });

    test('connections that go silent are replaced', async (context) => {
      const { proxy, queue, remote } = await stageBehindProxy(context);
      void remote.setHandler('job', () => 'ran').run();
      await queue.waitFor(await queue.addJob('job'));
      proxy.stall();
      // Or a pool could answer the health check on a new connection.
      proxy.mode = 'refuse';
      const id = await queue.addJob('job');
      context.expect(await remote.health()).toMatchObject({ ok: false });
      proxy.mode = 'pass';
      context.expect(await queue.waitFor(id)).toBe('ran');
    });

    test('an add whose answer is lost is stored once', async (context) => {
      const { proxy, queue, remote } = await stageBehindProxy(context);
      await remote.addJob('job');
      // Known by its size, since a back end may encode its text.
      proxy.loseAnswer((request) => request.length > 5000);
      await remote.addJob('job', { payload: 'x'.repeat(5000) });
      context.expect([proxy.lostAnswers, (await queue.stats()).waiting]).toEqual([1, 2]);
    });

    test('connections cut again and again strand no job, and run none twice', async (context) => {
      const { proxy, queue, remote } = await stageBehindProxy(context);
      const ids = await queue.addJobs(range(2000).map(() => ({ name: 'job' })));
      const runs = [];
      remote.setHandler('job', ({ id }) => {
        if (runs.push(id) % 250 === 0) proxy.loseAnswer(() => true);
      });
      void remote.run({ concurrency: 5 });
      await until(async () => (await queue.stats()).done === ids.length, 50_000);
      context.expect(proxy.lostAnswers).toBeGreaterThan(0);
      context.expect(runs.sort()).toEqual(ids.sort());
    });
  });
}
