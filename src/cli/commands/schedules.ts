import type { Schedules } from '../../schedules/schedules.js';
import { withQueue } from '../connect.js';
import { Failure } from '../exit.js';
import type { Flags } from '../flags.js';
import { answer, confirm, table } from '../output.js';
import { oneLine } from '../text.js';

const UNITS = Object.entries({ d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000 });

export function list(flags: Flags): Promise<void> {
  return withQueue(flags, 'uses', async (queue) => {
    const all = await queue.schedules.list();
    const rows = all.map(({ id, name, cron, timezone, every, paused, nextRunAt, lastRunAt }) => [
      id,
      name,
      every ? `every ${lengthOf(every.ms)}` : `${cron} ${timezone}`,
      paused ? 'paused' : nextRunAt,
      lastRunAt,
    ]);
    answer(flags, all, () =>
      rows.length > 0
        ? table(['id', 'job', 'when', 'next', 'last'], rows)
        : `Queue "${oneLine(queue.name)}" has no schedules.`,
    );
  });
}

export function pause(flags: Flags, id: string): Promise<void> {
  return change(flags, id, 'Paused', (schedules) => schedules.pause(id));
}

export function resume(flags: Flags, id: string): Promise<void> {
  return change(flags, id, 'Resumed', (schedules) => schedules.resume(id));
}

export function remove(flags: Flags & { yes?: boolean }, id: string): Promise<void> {
  return change(flags, id, 'Removed', async (schedules) => {
    await confirm(flags, `delete the schedule "${id}"`);
    return schedules.remove(id);
  });
}

export function run(flags: Flags, id: string): Promise<void> {
  return withQueue(flags, 'uses', async (queue) => {
    const jobId = await queue.schedules.runNow(id);
    if (!jobId) throw missing(id, queue.name);
    answer(flags, { id: jobId }, () => jobId);
  });
}

function change(
  flags: Flags,
  id: string,
  deed: string,
  act: (schedules: Schedules) => Promise<boolean>,
): Promise<void> {
  return withQueue(flags, 'uses', async (queue) => {
    if (!(await act(queue.schedules))) throw missing(id, queue.name);
    answer(flags, { [deed.toLowerCase()]: 1 }, () => `${deed} schedule "${oneLine(id)}".`);
  });
}

function missing(id: string, queue: string): Failure {
  return new Failure('notFound', `Queue "${queue}" has no schedule "${id}".`);
}

function lengthOf(ms: number): string {
  const [unit, size] = UNITS.find(([, each]) => ms % each === 0) ?? ['ms', 1];
  return `${ms / size}${unit}`;
}
