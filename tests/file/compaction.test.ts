import { utimesSync, writeFileSync } from 'node:fs';
import { expect, onTestFinished, test, vi } from 'vitest';
import { range } from '../../src/conformance/harness.js';
import { claim, claimOf, idsOf, newJob, read, write } from '../../src/conformance/store-calls.js';
import { tempPaths } from '../support/temp.js';
import { bytesIn, compact, fileIn, jobsOf, namesIn, openQueue, openStore, waste } from './support.js';

const newPath = tempPaths();

test('a snapshot keeps every field of jobs and records, and the next seq', async () => {
  const path = newPath('jobs');
  const store = await openStore(path);
  const [fields, last] = [{ spec: 's', state: 'é\n', rankOffset: -5 }, newJob()];
  const record = { op: 'put', kind: 'kind', key: 'key', at: 3, value: 'one', version: 0 };
  await write(store, newJob(fields), newJob({ status: 'blocked', hold: 'h' }), record, last);
  await claim(store, claimOf(1));
  const gone = await read(store, last.id);
  await write(store, { op: 'delete', job: gone });
  const before = [await jobsOf(store), await store.getRecords('kind', ['key'])];
  await compact(path);
  expect(namesIn(path)).toEqual(['000002.journal', '000002.snapshot']);
  const fresh = await openStore(path);
  expect([await jobsOf(fresh), await fresh.getRecords('kind', ['key'])]).toEqual(before);
  await write(fresh, last);
  expect(await read(fresh, last.id)).toEqual(await read(store, last.id));
  expect((await read(fresh, last.id)).seq).toBeGreaterThan(gone.seq);
});

test('connections that write and compact at once lose and repeat nothing', async () => {
  const path = newPath('jobs');
  const stores = await Promise.all(range(3).map(() => openStore(path, { durability: 'power-loss' })));
  const added = [];
  await Promise.all(
    stores.map(async (store) => {
      for (const step of range(60)) {
        const job = newJob();
        expect(await write(store, job)).toBe('committed');
        added.push(job.id);
        if (step % 20 === 0) await waste(store);
      }
    }),
  );
  const jobs = await jobsOf(await openStore(path));
  expect(idsOf(jobs).sort()).toEqual(added.sort());
  for (const store of stores) expect([await jobsOf(store), await store.diagnose()]).toEqual([jobs, []]);
  expect(namesIn(path)).not.toContain('000001.journal');
});

test.each([false, true])(
  'a connection that missed two compactions starts over (stale file: %s)',
  async (isStale) => {
    // Without its timer, an idle connection does not follow along.
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
    onTestFinished(() => vi.useRealTimers());
    const path = newPath('jobs');
    const [first, second] = [newJob(), newJob()];
    const sleeper = await openStore(path);
    await compact(path);
    await write(await openStore(path), first);
    await compact(path);
    expect(namesIn(path)).toEqual(['000003.journal', '000003.snapshot']);
    if (isStale) writeFileSync(fileIn(path, '000002.journal'), '');
    await write(sleeper, second);
    for (const store of [sleeper, await openStore(path)])
      expect(idsOf(await jobsOf(store))).toEqual([first.id, second.id]);
  },
);

test('storage levels off under steady work', async () => {
  const path = newPath('jobs');
  const queue = openQueue({ path, retention: { done: false } });
  const payload = 'x'.repeat(2000);
  let most = 0;
  queue.setHandler('job', () => {});
  for (const _ of range(40)) {
    await queue.addJobs(range(1000).map(() => ({ name: 'job', payload })));
    await queue.drain({ concurrency: 10 });
    most = Math.max(most, bytesIn(path));
  }
  await queue.close();
  expect(most).toBeLessThan(30e6);
  expect(bytesIn(path)).toBeLessThan(15e6);
  expect(namesIn(path)).toHaveLength(2);
});

test("compaction clears a dead writer's draft, and leaves strangers' files", async () => {
  const path = newPath('jobs');
  await openStore(path);
  for (const name of ['000009.abc.draft', '000001.journal.bak', 'notes']) {
    writeFileSync(fileIn(path, name), 'x');
    utimesSync(fileIn(path, name), 1, 1);
  }
  await compact(path);
  expect(namesIn(path)).toEqual(['000001.journal.bak', '000002.journal', '000002.snapshot', 'notes']);
});
