import type { PauseOptions, PurgeOptions, StoreQueue } from '../../queue/store-queue.js';
import { withQueue } from '../connect.js';
import { Failure } from '../exit.js';
import { type Flags, given, refuse } from '../flags.js';
import { answer, confirm, withProgress } from '../output.js';
import { counted, oneLine } from '../text.js';
import { pastTime } from '../times.js';
import { absent, type FilterFlags, filterOf, jobOf } from './inspect.js';

type Choice = Flags & FilterFlags & { all?: boolean; yes?: boolean };
type Deed = 'Retried' | 'Cancelled' | 'Removed' | 'Purged';

const FILTER_FLAGS = [
  'name',
  'group',
  'tag',
  'text',
  'after',
  'before',
] as const satisfies (keyof FilterFlags)[];

export function retry(flags: Choice, ids: string[]): Promise<void> {
  checkChosen(flags, ids);
  return withQueue(flags, 'uses', async (queue) => {
    if (!flags.all) return forEachId(flags, queue, ids, 'Retried', (id) => queue.deadLetter.replay(id));
    const filter = filterOf(flags);
    await confirm(flags, `retry every failed job of queue "${queue.name}"${matching(flags)}`);
    tell(flags, 'Retried', await withProgress('Retrying', () => queue.deadLetter.replayAll(filter)));
  });
}

export function cancel(flags: Choice, ids: string[]): Promise<void> {
  checkChosen(flags, ids);
  return withQueue(flags, 'uses', async (queue) => {
    if (!flags.all) return forEachId(flags, queue, ids, 'Cancelled', (id) => queue.cancel(id));
    const filter = filterOf(flags);
    await confirm(flags, `cancel every unfinished job of queue "${queue.name}"${matching(flags)}`);
    const status = ['waiting', 'delayed', 'blocked', 'reserved'] as const;
    const createdBefore = filter.createdBefore ?? Date.now() + 1;
    let count = 0;
    await withProgress('Cancelling', async (update) => {
      let cursor: string | null = null;
      do {
        const page: { jobs: { id: string }[]; cursor: string | null } = await queue.listJobs({
          ...filter,
          createdBefore,
          status,
          cursor,
          limit: 500,
        });
        count += (await Promise.all(page.jobs.map(({ id }) => queue.cancel(id)))).filter(Boolean).length;
        update(counted(count, 'job'));
        cursor = page.cursor;
      } while (cursor);
    });
    tell(flags, 'Cancelled', count);
  });
}

export function remove(flags: Choice, ids: string[]): Promise<void> {
  return withQueue(flags, 'uses', async (queue) => {
    await confirm(flags, `delete ${counted(ids.length, 'job')} for good`);
    await forEachId(flags, queue, ids, 'Removed', (id) => queue.remove(id));
  });
}

export function purge(flags: Flags & { status: string[]; before?: string; yes?: boolean }): Promise<void> {
  const options = {
    status: flags.status as PurgeOptions['status'],
    before: pastTime('--before', flags.before),
  };
  return withQueue(flags, 'uses', async (queue) => {
    const age = options.before === undefined ? '' : ` from before ${new Date(options.before).toISOString()}`;
    await confirm(
      flags,
      `delete every ${flags.status.join(' or ')} job of queue "${queue.name}"${age} for good`,
    );
    tell(flags, 'Purged', await withProgress('Purging', () => queue.purge(options)));
  });
}

export function pause(flags: Flags & PauseOptions): Promise<void> {
  return withQueue(flags, 'uses', async (queue) => {
    await queue.pause(given(flags, ['group', 'for']));
    tellPause(flags, queue, true);
  });
}

export function resume(flags: Flags & PauseOptions): Promise<void> {
  return withQueue(flags, 'uses', async (queue) => {
    await queue.resume(given(flags, ['group']));
    tellPause(flags, queue, false);
  });
}

function tellPause(flags: Flags & PauseOptions, { name }: StoreQueue, paused: boolean): void {
  const { group } = flags;
  const what = `${group === undefined ? '' : `group "${group}" of `}queue "${name}"`;
  answer(flags, { queue: name, group, paused }, () => oneLine(`${paused ? 'Paused' : 'Resumed'} ${what}.`));
}

function checkChosen(flags: Choice, ids: readonly string[]): void {
  if (ids.length > 0 === Boolean(flags.all)) throw new Failure('usage', 'Give the ids of jobs, or --all.');
  if (!flags.all) refuse(flags, FILTER_FLAGS, 'without --all');
}

function matching(flags: FilterFlags): string {
  return Object.keys(given(flags, FILTER_FLAGS)).length > 0 ? ' that matches' : '';
}

function tell(flags: Flags, deed: Deed, count: number): void {
  answer(flags, { [deed.toLowerCase()]: count }, () => `${deed} ${counted(count, 'job')}.`);
}

/** Acts on every job that it can, and then fails if there was one that it could not. */
async function forEachId(
  flags: Flags,
  queue: StoreQueue,
  ids: readonly string[],
  deed: Deed,
  act: (id: string) => Promise<boolean>,
): Promise<void> {
  const distinct = [...new Set(ids)];
  const refusals: string[] = [];
  let isMissing = false;
  for (const id of distinct) {
    const isChosen = flags.queue === undefined || (await jobOf(flags, queue, id)) !== undefined;
    if (isChosen && (await act(id))) continue;
    const status = isChosen && (await queue.status(id));
    isMissing ||= !status;
    refusals.push(
      status ? `Job ${id} is ${status}, so it was not ${deed.toLowerCase()}.` : absent(flags, `job ${id}`),
    );
  }
  tell(flags, deed, distinct.length - refusals.length);
  if (refusals.length > 0) throw new Failure(isMissing ? 'notFound' : 'failed', refusals.join('\n'));
}
