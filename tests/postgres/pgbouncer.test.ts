import { expect, test } from 'vitest';
import { postgres } from '../../drivers/postgres/back-end.js';
import { testStore } from '../../src/conformance/index.js';
import { newId } from '../../src/values/id.js';
import { postgresKit as kit } from '../sql/kits.js';
import { stageOn, useServer } from '../sql/server.js';
import {
  INSTALL_PGBOUNCER,
  PGBOUNCER,
  POSTGRES,
  startPgBouncer,
  startPostgres,
} from '../support/postgres.js';
import { range, until } from '../support/processes.js';
import { describeWith } from '../support/servers.js';

describeWith(
  POSTGRES && PGBOUNCER,
  INSTALL_PGBOUNCER,
  'PostgreSQL behind PgBouncer in transaction mode',
  () => {
    const server = useServer(startPostgres);
    const pooler = useServer(() => startPgBouncer(server.url));
    testStore(test.concurrent, postgres, () => ({ url: pooler.url }));

    test('many connections migrate at once, and jobs are added in transactions', async (context) => {
      const { queue, open, connect } = stageOn(context, kit, pooler);
      await Promise.all(range(12).map(() => open().addJob('job')));
      const tx = await connect();
      for (const end of ['COMMIT', 'ROLLBACK']) {
        await tx.query('BEGIN');
        await queue.addJob('job', { tx });
        await tx.query(end);
      }
      expect((await queue.stats()).waiting).toBe(13);
    });

    test('no presence is claimed, so the lease decides', async (context) => {
      const store = await stageOn(context, kit, pooler).openStore();
      expect(await store.presence.hold(newId())).toBe(undefined);
    });

    test('with every notification lost, an add, a cancel, a pause and a resume still arrive', async (context) => {
      const { queue, start } = stageOn(context, kit, pooler);
      const worker = start();
      await until(() => worker.said('ready').length === 1);
      const hung = await queue.addJob('hang');
      await until(() => worker.said('start').length === 1);
      await queue.pause();
      const held = await queue.addJob('quick');
      await queue.cancel(hung);
      await until(() => worker.said('abort').length === 1);
      await expect(queue.waitFor(held, { timeout: '300ms' })).rejects.toMatchObject({ code: 'WAIT_TIMEOUT' });
      await queue.resume();
      expect(await queue.waitFor(held)).toBe(worker.pid);
    });

    test('"directUrl" brings back wake-ups and quick recovery', async (context) => {
      const { queue, start } = stageOn(context, kit, pooler, { directUrl: server.url, heartbeat: '150ms' });
      const doomed = start({ work: { poll: { min: '1h' } } });
      await until(() => doomed.said('ready').length === 1);
      const id = await queue.addJob('hang', { ttr: '2h' });
      await until(() => doomed.said('start').length === 1);
      await doomed.kill();
      void queue.setHandler('hang', () => 'rescued').run();
      expect(await queue.waitFor(id)).toBe('rescued');
    });
  },
);
