// A process that adds jobs to keep and wastes space, so that it is nearly always compacting.
import { writeSync } from 'node:fs';
import { file } from '../../drivers/file/back-end.js';
import { claim, claimOf, newJob, read, write } from '../../src/conformance/store-calls.js';
import { nextTurn } from '../../src/values/timers.js';

const [path, durability] = process.argv.slice(2);
const store = await file.prepare({ path, durability })('jobmap');

for (;;) {
  const pair = [newJob({ queue: 'left' }), newJob({ queue: 'right' })];
  const junk = newJob({ queue: 'waste', payload: 'x'.repeat(2 ** 20) });
  await write(store, pair[0], junk, pair[1]);
  writeSync(1, `added ${pair[0].id}\n`);
  const sources = [{ queue: 'left', controlVersion: 0, limit: 1 }];
  const { jobs } = await claim(store, claimOf(1, { sources }), [
    { op: 'delete', job: await read(store, junk.id) },
  ]);
  for (const { id } of jobs) writeSync(1, `claimed ${id}\n`);
  await nextTurn();
}
