import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import Database from 'better-sqlite3';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { migrationSql, SqliteQueue } from '../../drivers/sqlite/index.js';
import { sleep } from '../../src/values/timers.js';
import { deferred, heard, jobCount, openQueue, owned, range, refusal, until } from '../core/queues.js';
import { tempPaths } from '../support/temp.js';

const newPath = tempPaths();
const open = (options) => owned(new SqliteQueue(options));

function connect(path, options) {
  const database = new Database(path, options);
  onTestFinished(() => database.close());
  return database;
}

async function fileWithJobs(count) {
  const path = newPath();
  const queue = open({ path });
  await queue.addJobs(range(count).map((payload) => ({ name: 'job', payload })));
  await queue.close();
  return path;
}

/** Lets timers fire for a while, which they cannot if the event loop is frozen, and expects the calls to be waiting still. */
async function expectToWait(...calls) {
  const settled = vi.fn();
  for (const call of calls) call.then(settled, settled);
  for (const _ of range(10)) await sleep(5);
  expect(settled).not.toHaveBeenCalled();
}

// The lock is held by this same process, so a call that blocked the event loop could never get it.
describe('a lock held by another connection', () => {
  test('delays writes, fails none, and leaves reads and the event loop free', async () => {
    const path = newPath();
    const gate = deferred();
    const queue = open({ path }).setHandlers({ job: () => gate.promise });
    const errors = heard(queue, 'error');
    const [running, doomed] = await queue.addJobs([{ name: 'job' }, { name: 'job', delay: '1h' }]);
    void queue.run();
    await until(() => queue.activeJobCount === 1);

    const other = connect(path).exec('BEGIN EXCLUSIVE');
    gate.resolve('result');
    const calls = [queue.waitFor(running), queue.cancel(doomed), queue.addJob('job')];
    await expectToWait(...calls);
    expect(await queue.stats()).toMatchObject({ reserved: 1, delayed: 1 });
    await until(async () => !(await queue.health()).ok);
    expect((await queue.health()).problems).toEqual([
      expect.stringMatching(/End the transaction that holds it/),
    ]);

    other.exec('COMMIT');
    expect(await Promise.all(calls)).toEqual(['result', true, expect.any(String)]);
    expect(await queue.health()).toMatchObject({ ok: true });
    expect(errors).toEqual([]);
  });

  test("does not block the event loop through the user's own connection, whatever its timeout", async () => {
    const path = newPath();
    const queue = open({ database: connect(path, { timeout: 120_000 }) });
    const other = connect(path);
    for (const _ of ['opening', 'open']) {
      other.exec('BEGIN EXCLUSIVE');
      const adding = queue.addJob('job');
      await expectToWait(adding);
      other.exec('COMMIT');
      await adding;
    }
    expect(await jobCount(queue)).toBe(2);
  });

  test('delays the opening of a new file, but not a stop', async () => {
    const path = newPath();
    const other = connect(path).exec('BEGIN EXCLUSIVE');
    const queue = open({ path }).setHandlers({ job() {} });
    const [adding, running] = [queue.addJob('job'), queue.run()];
    await expectToWait(adding, running);
    await Promise.all([queue.stop(), running]);
    other.exec('COMMIT');
    expect(await queue.status(await adding)).toBe('waiting');
  });
});

describe('a file that cannot be used', () => {
  test('one that is no database is named, and left as it was', async () => {
    const path = newPath('notes.txt');
    const text = 'These are my notes.\n'.repeat(100);
    writeFileSync(path, text);
    const queue = open({ path }).setHandlers({ job() {} });
    for (const call of [() => queue.ready(), () => queue.addJob('job'), () => queue.run()]) {
      await refusal(call, 'STORE_CORRUPT', /notes\.txt.*restore the file from a backup/);
    }
    expect(await queue.health()).toMatchObject({ ok: false, problems: [expect.stringContaining(path)] });
    expect(readFileSync(path, 'utf8')).toBe(text);
  });

  test('damaged pages are refused, and drain does not wait for them to mend', async () => {
    const path = await fileWithJobs(500);
    const database = new Database(path);
    const pages = database.prepare("SELECT pageno FROM dbstat WHERE name = 'jobmap_jobs'").pluck().all();
    const size = database.pragma('page_size', { simple: true });
    database.close();
    const bytes = readFileSync(path);
    for (const page of pages) bytes.fill(0xff, (page - 1) * size, page * size);
    writeFileSync(path, bytes);

    const queue = open({ path }).setHandlers({ job() {} });
    for (const call of [() => queue.addJob('job'), () => queue.listJobs(), () => queue.drain()]) {
      await refusal(call, 'STORE_CORRUPT', /restore the file from a backup/);
    }
  });

  test('a newer format is refused, and left as it was', async () => {
    const path = await fileWithJobs(1);
    new Database(path).exec('INSERT INTO jobmap_format VALUES (99)').close();
    const before = readFileSync(path);
    await refusal(() => open({ path }).addJob('job'), 'STORE_TOO_NEW', /format 99.*Upgrade jobmap/);
    expect(readFileSync(path).equals(before)).toBe(true);
  });

  test('a missing folder is not made, and the same queue works once it is there', async () => {
    const path = join(newPath('folder'), 'jobs.db');
    const queue = open({ path });
    await refusal(() => queue.addJob('job'), 'STORE_REFUSED', /jobs\.db.*Check that its folder exists/);
    expect(existsSync(dirname(path))).toBe(false);
    mkdirSync(dirname(path));
    expect(await jobCount(queue)).toBe(0);
  });

  test('a folder in its place, or a read-only connection, is refused', async () => {
    const path = await fileWithJobs(1);
    for (const options of [{ path: dirname(path) }, { database: connect(path, { readonly: true }) }]) {
      await refusal(() => open(options).addJob('job'), 'STORE_REFUSED', /may write to the file/);
    }
    expect(await jobCount(open({ path }))).toBe(1);
  });

  test('a full database refuses the whole call, and may be tried again', async () => {
    const database = connect(await fileWithJobs(1));
    database.pragma('max_page_count = 50');
    const queue = open({ database });
    const jobs = range(100).map(() => ({ name: 'job', payload: 'x'.repeat(4000) }));
    expect((await refusal(() => queue.addJobs(jobs), 'STORE_FULL', /Free some disk space/)).retryable).toBe(
      true,
    );
    expect(await jobCount(queue)).toBe(1);
  });
});

describe('one file', () => {
  test('holds many queues and namespaces that work at once and keep apart', async () => {
    const path = newPath();
    const work = async (index) => {
      const queue = open({ path, name: `queue ${index % 5}`, namespace: `app-${Math.floor(index / 5)}` });
      const seen = [];
      queue.setHandler('job', ({ payload }) => void seen.push(payload));
      await Promise.all(range(10).map(() => queue.addJob('job', { payload: index })));
      await queue.drain({ concurrency: 3 });
      expect(seen).toEqual(Array(10).fill(index));
      expect(await jobCount(queue)).toBe(10);
    };
    await Promise.all(range(20).map(work));
  });

  test('is the same by path and by either form of URL, and is all that a closed queue leaves', async () => {
    const folder = newPath('my jobs');
    const path = join(folder, 'jobs.db');
    mkdirSync(folder);
    const urls = [`sqlite:${path}`, pathToFileURL(path).href.replace('file:', 'SQLite:')];
    const queues = [open({ path }), ...urls.map((url) => openQueue({ url }))];
    for (const queue of queues) await queue.addJob('job');
    await queues[0].setHandlers({ job() {} }).drain();
    expect(await queues[2].stats()).toMatchObject({ done: 3 });
    for (const queue of queues) await queue.close();
    expect(readdirSync(folder)).toEqual(['jobs.db']);
  });
});

describe("the user's own connection", () => {
  test('keeps its settings and its tables, and stays open', async () => {
    const database = connect(newPath(), { timeout: 1234 }).defaultSafeIntegers(true);
    database.exec('PRAGMA synchronous = OFF; PRAGMA user_version = 7; CREATE TABLE jobs (mine)');
    const settings = () =>
      ['busy_timeout', 'synchronous', 'journal_mode', 'user_version'].map((name) => database.pragma(name));
    const atFirst = settings();
    const queue = open({ database }).setHandlers({ job: () => 7 });
    const id = await queue.addJob('job');
    expect(settings()).toEqual(atFirst);
    database.exec('PRAGMA synchronous = NORMAL; PRAGMA busy_timeout = 4321');
    const before = settings();
    await queue.drain();
    expect(await queue.waitFor(id)).toBe(7);
    await queue.close();
    expect(settings()).toEqual(before);
    expect(database.prepare('SELECT * FROM jobs').all()).toEqual([]);
  });

  test('does not roll back an add that was made without tx', async () => {
    const database = connect(':memory:');
    const queue = open({ database });
    await queue.ready();
    database.exec('BEGIN');
    await queue.addJob('inside', { tx: database });
    const adding = queue.addJob('outside');
    await expectToWait(adding);
    database.exec('ROLLBACK');
    await adding;
    expect((await queue.listJobs()).jobs).toMatchObject([{ name: 'outside' }]);
  });

  test('is refused if it is closed, of another kind, or given beside a path', async () => {
    const database = connect(':memory:');
    const queue = open({ database });
    await queue.ready();
    database.close();
    for (const each of [queue, open({ database })]) {
      await refusal(() => each.addJob('job'), 'STORE_REFUSED', /"database" was closed/);
    }
    await refusal(() => open({ database: 'jobs.db' }), 'INVALID_OPTION', /a better-sqlite3 Database/);
    await refusal(() => open({ database, path: 'jobs.db' }), 'INVALID_OPTION', /exactly one of/);
  });
});

test('with migrate off, no table is made, and the printed SQL makes them', async () => {
  const path = newPath();
  const database = connect(path);
  const queue = open({ path, namespace: 'Shop', migrate: false });
  await refusal(() => queue.addJob('job'), 'STORE_NOT_MIGRATED', /Apply migrationSql\(\{ from: 0 \}\)/);
  expect(database.prepare('SELECT name FROM sqlite_master').all()).toEqual([]);

  database.exec(migrationSql({ namespace: 'Shop' }));
  expect(await queue.status(await queue.addJob('job'))).toBe('waiting');
  const from = database.prepare('SELECT max(version) FROM shop_format').pluck().get();
  expect(migrationSql({ from })).toBe('');
});
