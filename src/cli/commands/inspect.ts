import type { JobFilter, ListOptions } from '../../queue/job-filter.js';
import type { JobInfo } from '../../queue/job-info.js';
import type { StoreQueue } from '../../queue/store-queue.js';
import { withQueue } from '../connect.js';
import { Failure } from '../exit.js';
import { type Flags, given } from '../flags.js';
import { answer, brief, fields, table } from '../output.js';
import { lines, oneLine, toJson, warn } from '../text.js';
import { pastTime } from '../times.js';

/** The options that narrow a command to some jobs. */
export interface FilterFlags extends Pick<JobFilter, 'name' | 'group' | 'tag' | 'text'> {
  after?: string;
  before?: string;
}

const COLUMNS = ['waiting', 'delayed', 'blocked', 'reserved', 'done', 'failed', 'cancelled'] as const;

export function filterOf(flags: FilterFlags): JobFilter {
  return {
    ...given(flags, ['name', 'group', 'tag', 'text']),
    createdAfter: pastTime('--after', flags.after),
    createdBefore: pastTime('--before', flags.before),
  };
}

/** The queue that was asked for, or else all. */
export async function queuesOf(flags: Flags, queue: StoreQueue): Promise<string[]> {
  return flags.queue === undefined ? queue.listQueues() : [queue.name];
}

/** The job of an id. With `--queue`, one of another queue does not count. */
export async function jobOf(flags: Flags, queue: StoreQueue, id: string): Promise<JobInfo | undefined> {
  const job = await queue.getJob(id);
  return job && (flags.queue === undefined || job.queue === queue.name) ? job : undefined;
}

/** Says that there is no such job or workflow. */
export function absent({ queue }: Flags, what: string): string {
  return `There is no ${what}${queue === undefined ? '' : ` in queue "${queue}"`}.`;
}

export function stats(flags: Flags): Promise<void> {
  return withQueue(flags, 'uses', async (queue) => {
    const rows = await Promise.all(
      (await queuesOf(flags, queue)).map(async (name) => {
        const [counts, paused] = await Promise.all([
          queue.stats({ queue: name }),
          queue.isPaused({ queue: name }),
        ]);
        return { queue: name, ...counts, paused };
      }),
    );
    answer(flags, rows, () =>
      table(
        ['queue', ...COLUMNS, 'state'],
        rows.map((row) => [
          row.queue,
          ...COLUMNS.map((status) => row[status]),
          row.paused ? 'paused' : 'open',
        ]),
      ),
    );
  });
}

export function list(
  flags: Flags & FilterFlags & Pick<ListOptions, 'order' | 'limit' | 'cursor'> & { status?: string[] },
): Promise<void> {
  return withQueue(flags, 'uses', async (queue) => {
    const status = (flags.status?.length === 1 ? flags.status[0] : flags.status) as ListOptions['status'];
    const page = await queue.listJobs({
      ...filterOf(flags),
      ...given(flags, ['order', 'limit', 'cursor']),
      status,
    });
    const row = (job: JobInfo) => [
      job.id,
      job.name,
      job.status,
      job.attempt,
      job.createdAt,
      brief(job.status === 'failed' ? (job.errors.at(-1)?.message ?? '') : toJson(job.payload)),
    ];
    answer(flags, page, () =>
      page.jobs.length === 0
        ? `No jobs in queue "${oneLine(queue.name)}" match.`
        : table(['id', 'name', 'status', 'attempt', 'added', 'payload or error'], page.jobs.map(row)),
    );
    offerMore(flags, page.cursor);
  });
}

export function offerMore({ json }: Flags, cursor: string | null): void {
  if (cursor && !json) warn(`There are more. For the next page, add: --cursor '${cursor}'`);
}

export function show(flags: Flags, id: string): Promise<void> {
  return withQueue(flags, 'uses', async (queue) => {
    const job = await jobOf(flags, queue, id);
    if (!job) throw new Failure('notFound', absent(flags, `job ${id}`));
    answer(flags, job, () => describe(job));
  });
}

function describe(job: JobInfo): string {
  const head = fields({
    id: job.id,
    name: job.name,
    queue: job.queue,
    status: job.status,
    'blocked on': job.blockedOn,
    attempt: job.attempt,
    crashes: job.crashes || undefined,
    priority: job.priority || undefined,
    group: job.group,
    tags: job.tags.join(', '),
    unique: job.unique,
    schedule: job.scheduleId,
    workflow: job.workflowId,
    added: job.createdAt,
    due: job.runAt,
    expires: job.expiresAt,
    deadline: job.deadline,
    started: job.startedAt,
    finished: job.finishedAt,
    unreadable: job.unreadable,
  });
  const section = (title: string, text: string): string => `${title}\n${text.replace(/^/gm, '  ')}`;
  const { payload, result, progress, meta } = job;
  const values = Object.entries({
    payload,
    result,
    progress,
    meta: Object.keys(meta).length > 0 ? meta : undefined,
  })
    .filter(([, value]) => value !== undefined)
    .map(([title, value]) => section(title, toJson(value, 2)));
  const errors = job.errors.map(({ attempt, at, name, message, stack = '' }) =>
    section(
      `error of attempt ${attempt}, at ${at.toISOString()}`,
      lines(stack.includes(message) && stack ? stack : `${name}: ${message}\n${stack}`.trimEnd()),
    ),
  );
  return [head, ...values, ...errors].join('\n\n');
}
