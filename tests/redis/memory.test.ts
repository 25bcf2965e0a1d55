import { expect, test } from 'vitest';
import { range, until } from '../support/processes.js';
import { describeRedis, openQueue, ownRedis, roundTrip } from '../support/redis-suite.js';

const jobs = (count) => range(count).map(() => ({ name: 'job', payload: 'x'.repeat(500) }));

describeRedis('a Redis that is short of memory', () => {
  test.for(['allkeys-lru', 'allkeys-random'])(
    '%s is refused unless the risk is accepted',
    async (policy, context) => {
      const { url } = await ownRedis(context, { 'maxmemory-policy': policy });
      await expect(openQueue(context, { url }).addJob('job')).rejects.toMatchObject({
        code: 'STORE_REFUSED',
        message: expect.stringMatching(/maxmemory-policy to noeviction.*allowEviction/),
      });
      const queue = openQueue(context, { url, allowEviction: true });
      await roundTrip(context, queue);
      expect(await queue.health()).toMatchObject({ ok: true });
    },
  );

  test('a policy that is changed later shows in health', async (context) => {
    const server = await ownRedis(context);
    const queue = openQueue(context, { url: server.url });
    await queue.ready();
    await server.call('config', 'set', 'maxmemory-policy', 'allkeys-lfu');
    expect((await queue.health()).problems).toEqual([expect.stringContaining('allkeys-lfu')]);
  });

  test('a host that hides its policy still works', async (context) => {
    const hide = () => ['config', 'info'].flatMap((name) => ['--rename-command', name, `hidden-${name}`]);
    const { url } = await ownRedis(context, {}, hide);
    await roundTrip(context, openQueue(context, { url }));
  });

  test('under volatile-lru, a cache beside it evicts no job and no lease', async (context) => {
    const server = await ownRedis(context, { maxmemory: '8mb', 'maxmemory-policy': 'volatile-lru' });
    const queue = openQueue(context, { url: server.url });
    await queue.addJobs(jobs(500));
    const held = await queue.reserve();
    const keys = await server.call('keys', '*');
    for (const index of range(60)) await server.call('set', `cache:${index}`, 'x'.repeat(200_000), 'ex', 600);
    expect(Number(await server.info('evicted_keys'))).toBeGreaterThan(0);
    expect(await Promise.all(keys.map((key) => server.call('ttl', key)))).toEqual(keys.map(() => -1));
    await held.complete();
    await queue.setHandler('job', () => {}).drain();
    expect(await queue.stats()).toMatchObject({ done: 500 });
  });

  test('when it is full, adds fail clearly and store nothing, while workers start, beat and drain', async (context) => {
    const server = await ownRedis(context);
    const producer = openQueue(context, { url: server.url });
    await producer.addJobs([...jobs(999), { name: 'job', delay: '1ms' }]);
    await producer.addJob('job');
    await server.call('config', 'set', 'maxmemory', 1);
    const full = { code: 'STORE_FULL', retryable: true, message: expect.stringContaining('raise maxmemory') };
    await expect(producer.addJob('job')).rejects.toMatchObject(full);
    await expect(producer.addJob('job', { unique: 'key' })).rejects.toMatchObject(full);
    await expect(producer.addJobs(jobs(10))).rejects.toMatchObject(full);
    expect((await producer.health()).problems).toEqual([expect.stringContaining('maxmemory')]);

    const worker = openQueue(context, { url: server.url, heartbeat: '50ms' });
    void worker.setHandler('job', () => 'a result').run();
    await until(async () => (await producer.stats()).done === 1001);
    const beat = () => server.call('hget', '{jobmap}:records', `worker\0${worker.workerId}`);
    const first = await beat();
    await until(async () => (await beat()) !== first);
    expect(await producer.purge({ status: 'done' })).toBe(1001);
    expect([await producer.stats(), worker.errors]).toMatchObject([{ waiting: 0, done: 0 }, []]);

    await server.call('config', 'set', 'maxmemory', 0);
    expect(await producer.waitFor(await producer.addJob('job'))).toBe('a result');
  });
});
