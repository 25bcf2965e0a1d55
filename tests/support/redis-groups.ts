import { writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { range, until } from './processes.js';
import { startRedis } from './redis.js';
import { ownRedis } from './redis-suite.js';
import { freePort } from './servers.js';

const SLOTS = 16_384;
/** A node talks to the others on its port plus this. */
const BUS_OFFSET = 10_000;

/** A primary with a replica that has caught up, for one test. */
export async function replicatedRedis(context) {
  const primary = await ownRedis(context);
  const replica = await ownRedis(context, { replicaof: ['127.0.0.1', primary.port] });
  await until(async () => (await primary.info('slave0'))?.includes('state=online'));
  await until(async () => (await replica.info('master_link_status')) === 'up');
  return { primary, replica };
}

/** The same, under one Sentinel. `options` are those of an ioredis client. */
export async function sentinelRedis(context) {
  const { primary, replica } = await replicatedRedis(context);
  const sentinel = await ownRedis(context, {}, (folder) => {
    const file = join(folder, 'sentinel.conf');
    writeFileSync(
      file,
      `sentinel monitor jobs 127.0.0.1 ${primary.port} 1
       sentinel down-after-milliseconds jobs 1000
       sentinel failover-timeout jobs 5000\n`,
    );
    return [file, '--sentinel'];
  });
  await until(async () => (await sentinel.call('sentinel', 'replicas', 'jobs')).flat().includes('ok'));
  const options = { sentinels: [{ host: '127.0.0.1', port: sentinel.port }], name: 'jobs' };
  return { primary, replica, sentinel, options };
}

/** Both of a node's ports must be free, so the one below is tried too before the node takes it. */
async function startNode() {
  for (;;) {
    const port = (await freePort()) - BUS_OFFSET;
    if (await isFree(port)) return startRedis({ port, 'cluster-enabled': 'yes' });
  }
}

function isFree(port) {
  return new Promise((resolve) => {
    const server = createServer().on('error', () => resolve(false));
    server.listen(port, '127.0.0.1', () => server.close(() => resolve(true)));
  });
}

/** Three primaries that share the slots evenly. */
export async function startCluster() {
  const nodes = await Promise.all(range(3).map(startNode));
  for (const [index, node] of nodes.entries()) {
    const slots = range(SLOTS).filter((slot) => Math.floor((slot * 3) / SLOTS) === index);
    await node.call('cluster', 'addslots', slots);
    await node.call('cluster', 'set-config-epoch', index + 1);
  }
  for (const [index, node] of nodes.entries()) {
    await node.call('cluster', 'meet', '127.0.0.1', nodes[(index + 1) % 3].port);
  }
  for (const node of nodes)
    await until(async () => (await node.call('cluster', 'info')).includes('cluster_state:ok'));
  return {
    nodes,
    seeds: [{ host: '127.0.0.1', port: nodes[0].port }],
    ownerOf: async (key) => {
      const slot = await nodes[0].call('cluster', 'keyslot', key);
      const ranges = await nodes[0].call('cluster', 'slots');
      const [, , [, port]] = ranges.find(([from, to]) => from <= slot && slot <= to);
      return { slot, node: nodes.find((node) => node.port === port) };
    },
    stop: () => Promise.all(nodes.map((node) => node.stop())),
  };
}
