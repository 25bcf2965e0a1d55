import { sql as drizzleSql } from 'drizzle-orm';
import { CamelCasePlugin, sql as kyselySql } from 'kysely';
import { describe, expect, test } from 'vitest';
import { newJob } from '../../src/conformance/store-calls.js';
import { chain } from '../../src/index.js';
import { range, until } from '../support/processes.js';
import { stageOn } from './server.js';

const changes = (...writes) => ({ stamp: 7, writes, notify: [] });
const put = (key, version = 0) => ({ op: 'put', kind: 'kind', key, at: 0, value: 'é', version });

/** Jobs added and completed in the user's transaction. */
export function testTransactions(kit, server) {
  /** Each runs `work(tx, execute)` in a transaction, which is rolled back if that throws. */
  const ways = {
    async 'a connection'(pool, work) {
      const connection = await kit.connect(pool);
      await connection.query('BEGIN');
      try {
        const result = await work(connection, (text) => connection.query(text));
        await connection.query('COMMIT');
        return result;
      } catch (error) {
        await connection.query('ROLLBACK');
        throw error;
      } finally {
        connection.release();
      }
    },
    Kysely: (pool, work) =>
      kit
        .kysely(pool)
        .withPlugin(new CamelCasePlugin())
        .transaction()
        .execute((tx) => work(tx, (text) => kyselySql.raw(text).execute(tx))),
    Drizzle: (pool, work) =>
      kit.drizzle(pool).transaction((tx) => work(tx, (text) => tx.execute(drizzleSql.raw(text)))),
  };

  async function stageOrders(context) {
    const staged = stageOn(context, kit, server);
    const orders = `orders_${staged.namespace}`;
    await Promise.all([server.sql(`CREATE TABLE ${orders} (n integer)`), staged.queue.ready()]);
    return {
      ...staged,
      order: (n) => `INSERT INTO ${orders} VALUES (${n})`,
      orders: async () => (await server.sql(`SELECT n FROM ${orders} ORDER BY n`)).map(({ n }) => n),
    };
  }

  describe.each(Object.entries(ways))('in a transaction of %s', (_, transact) => {
    test('jobs exist exactly when the data does, and wake an idle worker', async (context) => {
      const { queue, open, pool, order, orders } = await stageOrders(context);
      const worker = open().setHandler('job', ({ payload }) => payload);
      await new Promise((resolve) => {
        worker.on('workerStart', resolve);
        void worker.run({ poll: { min: '1h' } });
      });
      const add = async (tx, execute, n) => {
        await execute(order(n));
        const id = await queue.addJob('job', { payload: `'?\\$1 😀${n}`, tx });
        await queue.addJobs([{ name: 'job' }, { name: 'job' }], { tx });
        expect(await queue.status(id)).toBe(null);
        return id;
      };
      const undone = transact(pool, (tx, execute) => add(tx, execute, 1).then(() => Promise.reject('undo')));
      await expect(undone).rejects.toBe('undo');
      const id = await transact(pool, (tx, execute) => add(tx, execute, 2));
      expect(await queue.waitFor(id, { timeout: '20s' })).toBe("'?\\$1 😀2");
      expect([(await queue.listJobs()).jobs.length, await orders()]).toEqual([3, [2]]);
    });

    test('a handler that completes its job has its effect once, through a rollback', async (context) => {
      const { queue, pool, order, orders } = await stageOrders(context);
      queue.setHandler('job', (job) =>
        transact(pool, async (tx, execute) => {
          await execute(order(job.attempt));
          await job.complete(`attempt ${job.attempt}`, { tx });
          if (job.attempt === 1) throw new Error('undo');
        }),
      );
      const id = await queue.addJob('job', { backoff: { type: 'fixed', delay: '1ms' } });
      void queue.run();
      expect([await queue.waitFor(id), await orders()]).toEqual(['attempt 2', [2]]);
    });

    test('a unique key is taken exactly when the transaction commits, also by rivals', async (context) => {
      const { queue, pool } = await stageOrders(context);
      const add = (tx, onConflict) => queue.addJob('job', { unique: { key: 'k', onConflict }, tx });
      await expect(transact(pool, (tx) => add(tx).then(() => Promise.reject('undo')))).rejects.toBe('undo');
      const twice = async (tx) => [await add(tx), await add(tx)];
      const ids = (
        await Promise.all(range(3).map(() => transact(pool, twice).catch(() => transact(pool, twice))))
      ).flat();
      expect(new Set(ids).size).toBe(1);
      const replacement = await transact(pool, async (tx) => {
        await expect(add(tx, 'reject')).rejects.toMatchObject({ existingId: ids[0] });
        return add(tx, 'replace');
      });
      expect([await queue.status(ids[0]), await add()]).toEqual(['cancelled', replacement]);
    });

    test('a workflow starts with the transaction, and its steps and their group go on from theirs', async (context) => {
      const { queue, pool } = await stageOrders(context);
      await queue.limits.set({ eachGroup: true, concurrency: 1 });
      const steps = chain(range(3).map((payload) => ({ name: 'job', payload, group: 'g' })));
      const start = (tx) => queue.workflows.start(steps, { tx });
      await expect(transact(pool, (tx) => start(tx).then(() => Promise.reject('undo')))).rejects.toBe('undo');
      const id = await transact(pool, start);
      queue.setHandler('job', (job) =>
        transact(pool, async (tx) => {
          await queue.signal(job.id, 'changes its version');
          await job.complete(job.parentResults.length, { tx });
        }),
      );
      void queue.run();
      expect([await queue.workflows.waitFor(id), (await queue.listJobs()).jobs.length]).toEqual([
        [0, 1, 2],
        3,
      ]);
    });

    test('a handler that lost its job cannot complete it, and has no effect', async (context) => {
      const { queue, open, pool, order, orders } = await stageOrders(context);
      let refusal = null;
      queue.on('error', () => 'the lost lease is reported too');
      queue.setHandler('job', async (job) => {
        await open().remove(job.id);
        refusal = await transact(pool, async (tx, execute) => {
          await execute(order(1));
          await job.complete('late', { tx });
        }).catch((error) => error);
      });
      await queue.addJob('job');
      await queue.processNext();
      await until(() => refusal);
      expect([refusal.code, await orders()]).toEqual(['LEASE_LOST', []]);
    });

    test('a conflict undoes only its own writes, and reads see those that landed', async (context) => {
      const { pool, openStore, order, orders } = await stageOrders(context);
      const store = await openStore();
      const [kept, undone] = [newJob(), newJob()];
      await transact(pool, async (tx, execute) => {
        await execute(order(1));
        expect(await store.commitWithin(tx, changes(kept, put('kept')))).toBe(true);
        expect(await store.commitWithin(tx, changes(put('undone'), undone, kept))).toBe(false);
        const lookup = { ids: [kept.id, undone.id], kind: 'kind', keys: ['kept', 'undone'] };
        expect(await store.readWithin(tx, lookup)).toMatchObject({
          jobs: [{ id: kept.id, status: 'waiting', at: 1, payload: undefined }],
          records: [{ key: 'kept', value: 'é', version: 7 }],
        });
        await execute(order(2));
      });
      expect([(await store.countJobs('q')).waiting, await orders()]).toEqual([1, [1, 2]]);
    });
  });

  describe('in a transaction', () => {
    test('a pool, a query builder and a connection with no transaction are refused', async (context) => {
      const { queue, pool, connect } = await stageOrders(context);
      const ended = await ways.Drizzle(pool, async (tx) => tx);
      for (const tx of [pool, await connect(), kit.kysely(pool), kit.drizzle(pool), ended, {}, null, 'tx']) {
        await expect(queue.addJob('job', { tx })).rejects.toMatchObject({
          code: 'INVALID_OPTION',
          message: expect.stringContaining('"tx"'),
        });
      }
      expect((await queue.stats()).waiting).toBe(0);
    });

    test('an add that a ROLLBACK overtakes leaves no job', async (context) => {
      const { queue, connect } = await stageOrders(context);
      const tx = await connect();
      for (const turns of range(20)) {
        await tx.query('BEGIN');
        const adding = queue.addJob('job', { tx }).catch((error) => error);
        for (const _ of range(turns)) await null;
        await Promise.all([tx.query('ROLLBACK'), adding]);
      }
      expect((await queue.stats()).waiting).toBe(0);
    });

    test('an open transaction holds up no other, no add and no worker', async (context) => {
      const { queue, connect } = await stageOrders(context);
      const transactions = [await connect(), await connect()];
      for (const [index, tx] of transactions.entries()) {
        await tx.query('BEGIN');
        await Promise.all([queue.addJob('job', { tx }), queue.addJob('job', { tx, unique: `key ${index}` })]);
      }
      void queue.setHandler('job', () => 'ran').run();
      expect(await queue.waitFor(await queue.addJob('job'))).toBe('ran');
      for (const tx of transactions) await tx.query('COMMIT');
      await until(async () => (await queue.stats()).done === 5);
    });

    test('a unique key that another has taken since the transaction began is honoured', async (context) => {
      const { queue, connect, table } = await stageOrders(context);
      const [tx, rival] = [await connect(), await connect()];
      for (const each of [tx, rival]) await each.query('BEGIN');
      await tx.query(`SELECT count(*) FROM ${table('records')}`);
      const id = await queue.addJob('job', { unique: 'key', tx: rival });
      const adding = queue.addJob('job', { unique: 'key', tx });
      await until(() => kit.hasLockWait(server));
      await rival.query('COMMIT');
      expect(await adding).toBe(id);
      await tx.query('COMMIT');
      expect((await queue.stats()).waiting).toBe(1);
    });

    test('writes too large for one statement land together or not at all', async (context) => {
      const { connect, openStore } = await stageOrders(context);
      const [store, tx, first] = [await openStore(), await connect(), newJob()];
      const large = range(12).map(() => newJob({ payload: 'x'.repeat(2 ** 20) }));
      await expect(store.commitWithin(tx, changes(...large))).rejects.toMatchObject({
        code: 'INVALID_OPTION',
      });
      await tx.query('BEGIN');
      expect(await store.commitWithin(tx, changes(first))).toBe(true);
      expect(await store.commitWithin(tx, changes(...large, first))).toBe(false);
      expect(await store.commitWithin(tx, changes(...large))).toBe(true);
      await tx.query('COMMIT');
      expect((await store.countJobs('q')).waiting).toBe(13);
    });
  });
}
