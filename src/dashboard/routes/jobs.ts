import { z } from 'zod';
import { readFilter } from '../../queue/job-filter.js';
import { describeJob, type JobInfo } from '../../queue/job-info.js';
import { notFound } from '../../server/http/problem.js';
import { type Route, route } from '../../server/http/route.js';
import type { Hub } from '../../server/hub.js';
import { PAGE } from '../../store/link.js';
import { type Criteria, search } from '../../store/listing.js';
import { replayJobs } from '../../store/operations.js';
import { JOB_STATUSES, type StoredJob } from '../../store/store.js';
import { checkName } from '../../values/checks.js';
import { inTurns, streamLines } from '../stream.js';
import { causeOf, cut, errorOf, textOf } from '../text.js';
import type { Failure, Failures, Found, JobRow, JobView } from '../wire.js';

const PREVIEW_CHARS = 160;
const MAX_CAUSES = 200;
const MAX_NAMES = 5;
const REPORT_EVERY_MS = 100;

const word = z.string().optional();
const time = z.coerce.number().int().nonnegative().optional();
/** Strict, so that a misspelt filter cannot widen what is retried or cancelled. */
const filter = z.strictObject({
  queue: word,
  status: z.enum(JOB_STATUSES).optional(),
  name: word,
  group: word,
  tag: word,
  text: word,
  error: word,
  from: time,
  to: time,
});
type Filter = z.infer<typeof filter>;

async function readSearch(
  hub: Hub,
  { queue, error, from, to, ...others }: Filter,
): Promise<{ queues: string[]; criteria: Criteria }> {
  const where = error === undefined ? undefined : (job: StoredJob) => causeOf(job) === error;
  return {
    criteria: { ...readFilter(others), createdAfter: from, createdBefore: to, where },
    queues: queue === undefined ? await hub.queue.listQueues() : [checkName('queue', queue)],
  };
}

function rowOf(hub: Hub, job: StoredJob): JobRow {
  const { id, queue, name, status, attempt, createdAt, payload } = describeJob(
    job,
    hub.codec,
    hub.driver.now(),
  );
  const preview =
    job.payload === undefined ? '(large payload)' : cut(textOf(payload, 0) ?? '', PREVIEW_CHARS);
  const error = status === 'done' ? undefined : errorOf(job);
  return { id, queue, name, status, attempt, createdAt: +createdAt, at: job.at, payload: preview, error };
}

function viewOf({ payload, result, progress, meta, errors, ...job }: JobInfo): JobView {
  return {
    ...job,
    values: {
      payload: textOf(payload),
      result: textOf(result),
      progress: textOf(progress),
      meta: Object.keys(meta).length > 0 ? textOf(meta) : undefined,
    },
    errors: errors.map((error) => ({ ...error, at: +error.at })),
    createdAt: +job.createdAt,
    runAt: job.runAt?.getTime(),
    startedAt: job.startedAt?.getTime(),
    finishedAt: job.finishedAt?.getTime(),
    expiresAt: job.expiresAt?.getTime(),
    deadline: job.deadline?.getTime(),
  };
}

/** A queue's first matches: those that will run next, and otherwise the newest. */
async function* find(hub: Hub, queue: string, criteria: Criteria, limit: number): AsyncGenerator<Found> {
  const { statuses, ...others } = criteria;
  const descending = !statuses?.some((status) => status === 'waiting' || status === 'delayed');
  const isIndexed =
    Object.values(others).every((value) => value === undefined) &&
    !statuses?.some((status) => status === 'waiting' || status === 'blocked');
  const pageSize = isIndexed ? Math.min(limit, PAGE) : PAGE;
  let left = limit;
  for await (const matches of search(hub.engine.link, { queue, criteria, descending, pageSize })) {
    yield { jobs: matches.slice(0, left).map(({ job }) => rowOf(hub, job)) };
    left -= matches.length;
    if (left <= 0) return;
  }
}

async function* groupFailures(hub: Hub, queues: string[], criteria: Criteria): AsyncGenerator<Failures> {
  const groups = new Map<string, Failure>();
  let others = 0;
  let reportAt = 0;
  const report = (): Failures => ({ groups: [...groups.values()].sort((a, b) => b.count - a.count), others });
  const searches = queues.map((queue) =>
    search(hub.engine.link, { queue, criteria, descending: true, pageSize: PAGE }),
  );
  for await (const matches of inTurns(searches)) {
    for (const { job } of matches) {
      const error = causeOf(job);
      const group = groups.get(error);
      if (group || groups.size < MAX_CAUSES) groups.set(error, withJob(group, error, job));
      else others++;
    }
    if (performance.now() < reportAt) continue;
    reportAt = performance.now() + REPORT_EVERY_MS;
    yield report();
  }
  yield report();
}

function withJob(group: Failure | undefined, error: string, { id, name, at }: StoredJob): Failure {
  if (!group) return { error, names: [name], latestId: id, lastAt: at, firstAt: at, count: 1 };
  const { names, latestId, lastAt, firstAt, count } = group;
  return {
    error,
    names: names.length < MAX_NAMES && !names.includes(name) ? [...names, name] : names,
    latestId: at > lastAt ? id : latestId,
    lastAt: Math.max(at, lastAt),
    firstAt: Math.min(at, firstAt),
    count: count + 1,
  };
}

/** Cancelling a group's job lets in the next, which so moves to where the search has been. Hence the further passes. */
async function cancelAll(hub: Hub, queue: string, criteria: Criteria): Promise<number> {
  for (let total = 0; ; ) {
    const before = total;
    for await (const matches of search(hub.engine.link, {
      queue,
      criteria,
      descending: false,
      pageSize: PAGE,
    }))
      total += (await Promise.all(matches.map(({ job }) => hub.queue.cancel(job.id)))).filter(Boolean).length;
    if (total === before) return total;
  }
}

async function changeAll(
  hub: Hub,
  body: Filter,
  change: (queue: string, criteria: Criteria) => Promise<number>,
): Promise<{ changed: number }> {
  // Jobs that are added meanwhile are not what the operator saw.
  const to = Math.min(body.to ?? Infinity, Math.max(Date.now(), hub.driver.now()) + 1);
  const { queues, criteria } = await readSearch(hub, { ...body, to });
  let changed = 0;
  for (const queue of queues) changed += await change(queue, criteria);
  return { changed };
}

const ACTIONS: Record<string, (hub: Hub, id: string) => Promise<boolean>> = {
  retry: ({ queue }, id) => queue.deadLetter.replay(id),
  cancel: ({ queue }, id) => queue.cancel(id),
  remove: ({ queue }, id) => queue.remove(id),
};

export const jobRoutes: Route[] = [
  route('GET /dashboard/jobs', {
    query: filter.extend({ limit: z.coerce.number().int().min(1).max(5001).default(50) }),
    async handle({ hub, query: { limit, ...query } }) {
      const { queues, criteria } = await readSearch(hub, query);
      return streamLines(hub, inTurns(queues.map((queue) => find(hub, queue, criteria, limit))));
    },
  }),

  route('GET /dashboard/failures', {
    query: filter.omit({ status: true }),
    async handle({ hub, query }) {
      const { queues, criteria } = await readSearch(hub, { ...query, status: 'failed' });
      return streamLines(hub, groupFailures(hub, queues, criteria));
    },
  }),

  route('POST /dashboard/jobs/retry', {
    body: filter.extend({ status: z.literal('failed') }),
    handle: ({ hub, body }) =>
      changeAll(hub, body, (queue, criteria) => replayJobs(hub.engine, hub.driver.features, queue, criteria)),
  }),

  route('POST /dashboard/jobs/cancel', {
    body: filter.extend({ status: z.enum(['waiting', 'delayed', 'blocked', 'reserved']) }),
    handle: ({ hub, body }) => changeAll(hub, body, (queue, criteria) => cancelAll(hub, queue, criteria)),
  }),

  route('GET /dashboard/jobs/:id', {
    async handle({ hub, param }) {
      const job = await hub.queue.getJob(param('id'));
      if (!job) throw notFound('job', param('id'));
      return viewOf(job);
    },
  }),

  ...Object.entries(ACTIONS).map(([action, act]) =>
    route(`POST /dashboard/jobs/:id/${action}`, {
      handle: async ({ hub, param }) => ({ changed: Number(await act(hub, param('id'))) }),
    }),
  ),
];
