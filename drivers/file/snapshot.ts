import { rename, rm } from 'node:fs/promises';
import { nextTurn } from '../../src/values/timers.js';
import { type Contents, weightOfJob, weightOfRecord } from '../memory/tables.js';
import { type Entry, FORMAT, rowOfJob } from './entries.js';
import { damaged } from './errors.js';
import type { Folder } from './folder.js';

/** The weight of one line, which is written in one turn of the event loop. */
const LINE_WEIGHT = 2 ** 20;

/** Publishes the state at the start of a generation's journal, and deletes the files that it replaces. */
export async function writeSnapshot(folder: Folder, generation: number, contents: Contents): Promise<void> {
  const draft = folder.pathOf('draft', generation);
  try {
    await writeDraft(folder, draft, entriesOf(contents, generation));
    await rename(draft, folder.pathOf('snapshot', generation));
  } catch (error) {
    await rm(draft, { force: true });
    // Another process may have got further, and deleted this draft.
    if (folder.newestSnapshot() < generation) throw error;
  }
  await folder.sync();
  await folder.removeBefore(generation);
}

async function writeDraft(folder: Folder, path: string, entries: Iterable<Entry>): Promise<void> {
  folder.create(path);
  const log = folder.open(path);
  if (!log) throw damaged(path, 'is missing');
  try {
    for (const entry of entries) {
      log.append(entry);
      log.read();
      await nextTurn();
    }
    await log.sync();
  } finally {
    await log.close();
  }
}

function* entriesOf({ lastSeq, jobs, records }: Contents, generation: number): Iterable<Entry> {
  yield { op: 'begin', format: FORMAT, lastSeq };
  for (const part of partsOf(jobs, weightOfJob)) yield { op: 'jobs', jobs: part.map(rowOfJob) };
  for (const part of partsOf(records, weightOfRecord)) yield { op: 'records', records: part };
  yield { op: 'end', next: generation };
}

function* partsOf<Item>(items: readonly Item[], weightOf: (item: Item) => number): Iterable<Item[]> {
  for (let start = 0, end = 0; start < items.length; start = end) {
    for (let weight = 0; end < items.length && weight < LINE_WEIGHT; )
      weight += weightOf(items[end++] as Item);
    yield items.slice(start, end);
  }
}
