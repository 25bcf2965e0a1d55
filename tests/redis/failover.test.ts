import { Redis } from 'ioredis';
import { describe, test } from 'vitest';
import { newId } from '../../src/values/id.js';
import { until } from '../support/processes.js';
import { replicatedRedis, sentinelRedis } from '../support/redis-groups.js';
import { describeRedis, keepAdding, openQueue, openStore, own, ownRedis } from '../support/redis-suite.js';

describeRedis('when a Redis server goes', () => {
  describe.concurrent('with replicas', () => {
    test('an add that no replica confirms fails, and is stored once however often it was tried', async (context) => {
      const { primary, replica } = await replicatedRedis(context);
      const queue = openQueue(context, { url: primary.url });
      const id = await queue.addJob('job');
      context.expect(await replica.call('hexists', '{jobmap}:ids', id)).toBe(1);
      replica.signal('SIGSTOP');
      await context.expect(queue.addJob('job')).rejects.toMatchObject({
        code: 'STORE_UNAVAILABLE',
        message: context.expect.stringContaining('0 of 1'),
      });
      await openQueue(context, { url: primary.url, replicas: 0 }).addJob('job');
      replica.signal('SIGCONT');
      await queue.addJob('job');
      context.expect(await queue.stats()).toMatchObject({ waiting: 4 });
    });

    test('once the last replica has left, adds go on, unless "replicas" requires one', async (context) => {
      const { primary, replica } = await replicatedRedis(context);
      const [easy, strict] = [{}, { replicas: 1 }].map((more) =>
        openQueue(context, { url: primary.url, ...more }),
      );
      await Promise.all([easy.addJob('job'), strict.addJob('job')]);
      await replica.stop();
      context
        .expect(await Promise.allSettled([easy.addJob('job'), strict.addJob('job')]))
        .toMatchObject([{ status: 'fulfilled' }, { reason: { code: 'STORE_UNAVAILABLE' } }]);
    });

    test('a URL that names a replica is told so', async (context) => {
      const { replica } = await replicatedRedis(context);
      await context.expect(openQueue(context, { url: replica.url }).ready()).rejects.toThrow(/is a replica/);
    });

    test.for([
      ['the primary is killed', ({ primary }) => primary.stop()],
      ['an operator asks for it', ({ sentinel }) => sentinel.call('sentinel', 'failover', 'jobs')],
    ])('a Sentinel failover loses no accepted job when %s', async ([, failOver], context) => {
      const group = await sentinelRedis(context);
      const client = own(context, new Redis({ ...group.options, lazyConnect: true }));
      const [producer, worker] = [openQueue(context, { client }), openQueue(context, { client })];
      const adding = keepAdding(context, producer);
      await until(() => adding.accepted.length > 50);
      void worker.setHandler('job', () => {}).run();
      await producer.waitFor(adding.accepted[0]);
      await failOver(group);
      const promoted = openQueue(context, { url: group.replica.url });
      // Sentinel cuts every connection to the server that it promotes.
      await until(async () => (await group.replica.info('role').catch(() => 'cut')) === 'master');
      await until(async () => (await promoted.health()).ok);
      const { done } = await promoted.stats();
      await until(async () => (await promoted.stats()).done > done + 50);
      const accepted = await adding.stop();
      await Promise.all(accepted.map((id) => promoted.waitFor(id)));
    });

    test('with an append-only file, jobs outlive kill -9, and absence from the new process proves nothing', async (context) => {
      const server = await ownRedis(context, { appendonly: 'yes', appendfsync: 'always' });
      const [queue, store] = [
        openQueue(context, { url: server.url }),
        await openStore(context, { url: server.url }),
      ];
      const ids = [...(await queue.addJobs([{ name: 'job' }, { name: 'job' }])), await queue.addJob('job')];
      const workerId = newId();
      const witness = await store.presence.hold(workerId);
      await server.crashAndRestart();
      await queue.setHandler('job', () => 'ran').drain();
      context.expect(await Promise.all(ids.map((id) => queue.waitFor(id)))).toEqual(['ran', 'ran', 'ran']);
      context.expect(await store.presence.isGone(workerId, witness)).toBe(false);
    });
  });
});
