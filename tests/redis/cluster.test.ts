import { Cluster } from 'ioredis';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { redis } from '../../drivers/redis/back-end.js';
import { testStore } from '../../src/conformance/index.js';
import { range, until } from '../support/processes.js';
import { startCluster } from '../support/redis-groups.js';
import { describeRedis, keepAdding, openQueue, own, roundTrip } from '../support/redis-suite.js';

describeRedis('on a Cluster of three nodes', () => {
  const cluster = {};
  beforeAll(async () => {
    Object.assign(cluster, await startCluster());
  });
  afterAll(() => cluster.stop?.());
  const clientOf = (options) =>
    new Cluster(cluster.seeds, { lazyConnect: true, slotsRefreshTimeout: 5000, ...options });

  // One node has all of a namespace, so most of the suite would only repeat itself here.
  const testSome = (name, run) => /workflow|queues|presence|repeated|at once/.test(name) && test(name, run);
  testStore(testSome, redis, () => ({ client: clientOf() }));

  test('namespaces spread over the nodes, and each commit may span queues', async (context) => {
    const client = own(context, clientOf({ keyPrefix: 'app:', scaleReads: 'all' }));
    for (const index of range(9)) {
      const queue = openQueue(context, { client, namespace: `spread${index}` });
      await queue.addJobs(['a', 'b'].map((name) => ({ name: 'job', queue: name })));
      await roundTrip(context, queue);
    }
    for (const node of cluster.nodes) expect(await node.call('keys', 'app:{spread*')).not.toEqual([]);
    expect(await client.ping()).toBe('PONG');
  });

  test('work follows a slot that moves to another node', async (context) => {
    const options = {
      client: clientOf(),
      namespace: 'moving',
      heartbeat: '100ms',
    };
    const [producer, worker] = [openQueue(context, options), openQueue(context, options)];
    const runs = [];
    void worker.setHandler('job', ({ id }) => void runs.push(id)).run();
    const adding = keepAdding(context, producer);
    await until(() => runs.length > 20);

    const { slot, node: from } = await cluster.ownerOf('{moving}');
    const to = cluster.nodes.find((node) => node !== from);
    const [fromId, toId] = [await from.call('cluster', 'myid'), await to.call('cluster', 'myid')];
    await to.call('cluster', 'setslot', slot, 'importing', fromId);
    await from.call('cluster', 'setslot', slot, 'migrating', toId);
    for (const key of await from.call('cluster', 'getkeysinslot', slot, 100)) {
      await from.call('migrate', '127.0.0.1', to.port, key, 0, 5000);
    }
    for (const node of [to, from]) await node.call('cluster', 'setslot', slot, 'node', toId);

    const before = runs.length;
    await until(() => runs.length > before + 20);
    const accepted = await adding.stop();
    await Promise.all(accepted.map((id) => producer.waitFor(id)));
    expect(new Set(runs).size).toBe(runs.length);
    await until(async () => (await to.call('pubsub', 'channels', '{moving}:worker:*')).length === 1);
  });

  test('a URL of a node that does not have the namespace names the remedy', async (context) => {
    const { node: owner } = await cluster.ownerOf('{jobmap}');
    const { url } = cluster.nodes.find((node) => node !== owner);
    await expect(openQueue(context, { url }).ready()).rejects.toThrow(/Pass an ioredis Cluster/);
  });
});
