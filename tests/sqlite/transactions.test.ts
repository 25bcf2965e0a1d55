import Database from 'better-sqlite3';
import { expect, onTestFinished, test } from 'vitest';
import { SqliteQueue } from '../../drivers/sqlite/index.js';
import { chain } from '../../src/index.js';
import { owned } from '../core/queues.js';
import { tempPaths } from '../support/temp.js';

const newPath = tempPaths();

async function stage() {
  const database = new Database(newPath());
  onTestFinished(() => database.close());
  const queue = owned(new SqliteQueue({ database }));
  await queue.ready();
  return { database, queue };
}

test('unique keys work inside a synchronous transaction', async () => {
  const { database, queue } = await stage();
  const add = (onConflict) => queue.addJobSync('job', { unique: { key: 'k', onConflict }, tx: database });
  expect(database.transaction(() => [add(), add('reject')])).toThrow(/is held by job/);
  const [first, second, third] = database.transaction(() => [add(), add(), add('replace')])();
  expect([second, await queue.status(first), await queue.status(third)]).toEqual([
    first,
    'cancelled',
    'waiting',
  ]);
  expect((await queue.listJobs()).jobs).toHaveLength(2);
});

test('a workflow starts with a transaction, and goes on from steps that complete in theirs', async () => {
  const { database, queue } = await stage();
  const ids = [];
  for (const end of ['ROLLBACK', 'COMMIT']) {
    database.exec('BEGIN IMMEDIATE');
    ids.push(await queue.workflows.start(chain({ name: 'job' }, { name: 'job' }), { tx: database }));
    database.exec(end);
  }
  queue.setHandler(
    'job',
    database.transaction((job) => job.completeSync(job.parentResults.length, { tx: database })),
  );
  await queue.drain();
  expect([await queue.workflows.get(ids[0]), await queue.workflows.waitFor(ids[1])]).toEqual([null, [0, 1]]);
});

test('a large payload leaves with its job, and with a transaction that is rolled back', async () => {
  const { database, queue } = await stage();
  const payload = 'x'.repeat(5000);
  const count = () => database.prepare('SELECT count(*) FROM jobmap_payloads').pluck().get();
  expect(
    database.transaction(() => {
      queue.addJobSync('job', { payload, tx: database });
      throw new Error('undo');
    }),
  ).toThrow();
  const [id] = await queue.addJobs([{ name: 'job', payload }, { name: 'job', payload }, { name: 'job' }]);
  expect([count(), (await queue.getJob(id)).payload]).toEqual([2, payload]);
  await queue.remove(id);
  await queue.setHandler('job', () => {}).drain();
  expect([await queue.purge({ status: 'done' }), count()]).toEqual([2, 0]);
});
