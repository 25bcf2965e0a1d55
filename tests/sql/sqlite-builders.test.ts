import Database from 'better-sqlite3';
import { sql as drizzleSql } from 'drizzle-orm';
import { drizzle } from 'drizzle-orm/better-sqlite3';
import { Kysely, SqliteDialect } from 'kysely';
import { expect, test } from 'vitest';
import { SqliteQueue } from '../../drivers/sqlite/index.js';
import { tempPaths } from '../support/temp.js';

const newPath = tempPaths();

/** Each adds an order and a job in a transaction, or an order and the job's completion. `end` may throw. */
const ways = {
  Kysely(database, queue) {
    const db = new Kysely({ dialect: new SqliteDialect({ database }) });
    const withOrder = (n, act, end) =>
      db.transaction().execute(async (tx) => {
        await tx.insertInto('orders').values({ n }).execute();
        return end(await act());
      });
    return {
      add: (n, end) => withOrder(n, () => queue.addJob('job', { tx: database }), end),
      complete: (n, job, end) => withOrder(n, () => job.complete(n, { tx: database }), end),
    };
  },
  Drizzle(database, queue) {
    const withOrder = async (n, act, end) =>
      drizzle(database).transaction((tx) => {
        tx.run(drizzleSql`INSERT INTO orders VALUES (${n})`);
        return end(act());
      });
    return {
      add: (n, end) => withOrder(n, () => queue.addJobSync('job', { tx: database }), end),
      complete: (n, job, end) => withOrder(n, () => job.completeSync(n, { tx: database }), end),
    };
  },
};

test.for(Object.keys(ways))(
  'on SQLite, jobs are added and completed with the data of %s',
  async (way, context) => {
    const database = new Database(newPath()).exec('CREATE TABLE orders (n INTEGER)');
    const queue = new SqliteQueue({ database, defaults: { backoff: { type: 'fixed', delay: '1ms' } } });
    context.onTestFinished(() => queue.close().then(() => database.close()));
    await queue.ready();
    const { add, complete } = ways[way](database, queue);
    const keep = (value) => value;
    const undo = () => {
      throw new Error('undo');
    };

    await expect(add(1, undo)).rejects.toThrow('undo');
    const id = await add(2, keep);
    void queue
      .setHandler('job', (job) => complete(10 + job.attempt, job, job.attempt === 1 ? undo : keep))
      .run();
    expect(await queue.waitFor(id)).toBe(12);
    expect((await queue.listJobs()).jobs).toHaveLength(1);
    expect(database.prepare('SELECT n FROM orders').pluck().all()).toEqual([2, 12]);
  },
);
