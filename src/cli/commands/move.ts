import { abandonMove, moveJobs } from '../../move/move.js';
import { namespaceOf, withStore } from '../connect.js';
import { Failure } from '../exit.js';
import { type Flags, refuse } from '../flags.js';
import { answer, confirm, withProgress } from '../output.js';
import { counted, warn } from '../text.js';

interface MoveFlags extends Flags {
  to?: string;
  toNamespace?: string;
  abandon?: boolean;
  yes?: boolean;
}

export async function move(flags: MoveFlags): Promise<void> {
  refuse(flags, ['queue', 'module'], 'with move, which carries the whole namespace of a --url');
  if (flags.abandon) return abandon(flags);
  const url = flags.to ?? process.env.JOBMAP_TO_URL;
  if (url === undefined) throw new Failure('usage', 'Name the other store with --to URL.');
  const target = {
    url,
    namespace: flags.toNamespace ?? namespaceOf(flags),
    allowEviction: flags.allowEviction,
  };
  const moved = await withStore({ ...flags, allowEviction: undefined }, 'uses', async (from) => {
    await confirm(
      flags,
      `take all unfinished and failed jobs, schedules, workflows and limits out of the ${from.traits.name} store, and put them in the other`,
    );
    return withStore(target, 'fills', (to) =>
      withProgress('Moving', (update) =>
        moveJobs(from, to, ({ jobs, records }) =>
          update(`${counted(jobs, 'job')}, ${counted(records, 'record')}`),
        ),
      ),
    );
  });
  answer(flags, moved, () => `Moved ${counted(moved.jobs, 'job')} and ${counted(moved.records, 'record')}.`);
  for (const name of moved.setsLeft)
    warn(`The plugin records "${name}" stay in the source, because the target has its own.`);
  if (!moved.isComplete)
    throw new Failure(
      'failed',
      'Jobs are still being added to the source. Point their producer at the target, and run the move again.',
    );
}

function abandon(flags: MoveFlags): Promise<void> {
  refuse(flags, ['to', 'toNamespace'], 'with --abandon, which opens up the store of --url');
  return withStore(flags, 'uses', async (store) => {
    await confirm(
      flags,
      'let queues use this store, though it may have only some of its jobs, and others twice',
    );
    const abandoned = await abandonMove(store);
    answer(flags, { abandoned }, () =>
      abandoned ? 'The move is abandoned.' : 'This store has no unfinished move.',
    );
  });
}
