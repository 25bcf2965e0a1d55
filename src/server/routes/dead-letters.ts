import { z } from 'zod';
import { specOf } from '../../store/job-data.js';
import { PAGE } from '../../store/link.js';
import { pagesOf } from '../../store/scan.js';
import type { StoredJob } from '../../store/store.js';
import { replay } from '../../store/transitions.js';
import { notFound } from '../http/problem.js';
import { type Call, type Route, route } from '../http/route.js';
import type { Hub } from '../hub.js';
import { isDeadLetter } from '../ojs/envelope.js';
import { type Fields, manyJobs, name, oneJob } from '../ojs/shapes.js';
import { findJob, queuesOf, show, wrongState } from './lookups.js';
import { pagination, paging, rangeOf } from './paging.js';

const listing = paging.extend({ queue: name.optional() });

/** By queue, and then the latest first. They have no payload. */
async function* deadLetters(hub: Hub, only: string | undefined): AsyncGenerator<StoredJob> {
  for (const queue of await queuesOf(hub, only)) {
    const scan = { queue, status: 'failed', descending: true, limit: PAGE, payloadLimit: 0 } as const;
    for await (const page of pagesOf(hub.engine.link, scan))
      yield* page.filter((job) => isDeadLetter(specOf(job)));
  }
}

async function list({ hub, query }: Call<undefined, z.output<typeof listing>>): Promise<[Fields[], Fields]> {
  const { limit, offset } = rangeOf(query);
  const ids: string[] = [];
  let total = 0;
  for await (const { id } of deadLetters(hub, query.queue))
    if (total++ >= offset && ids.length < limit) ids.push(id);
  const jobs = await hub.engine.link.getJobs(ids, Infinity);
  return [ids.flatMap((id) => jobs.get(id) ?? []).map((job) => show(hub, job)), pagination(query, total)];
}

async function findFailed({ hub, param }: Call): Promise<StoredJob> {
  const job = await findJob(hub, param('id'));
  if (job.status !== 'failed') throw notFound('dead letter', job.id);
  return job;
}

async function retry(call: Call): Promise<Fields> {
  const { hub } = call;
  const job = await findFailed(call);
  if (!(await hub.queue.deadLetter.replay(job.id)))
    throw wrongState(hub, await findJob(hub, job.id, 0), 'discarded');
  return { job: show(hub, { ...job, ...replay(job, hub.driver.now()) }) };
}

async function remove(call: Call): Promise<Fields> {
  for (;;) {
    const job = await findFailed(call);
    // Guarded by what was read, so that a job which is retried meanwhile is not removed.
    const { clerk } = call.hub.engine;
    const draft = clerk.draft();
    draft.write({ op: 'delete', job });
    if (await clerk.commit(draft)) return { deleted: true, job_id: job.id };
  }
}

const RETRY = { summary: 'Give a discarded job new attempts', answer: oneJob, handle: retry };

export const deadLetterRoutes: Route[] = [
  route('GET /ojs/v1/dead-letter', {
    summary: 'List dead letters',
    query: listing,
    answer: manyJobs,
    handle: (call) => list(call).then(([jobs, pagination]) => ({ jobs, pagination })),
  }),
  route('GET /ojs/v1/admin/dead-letter', {
    summary: 'List dead letters, as "items"',
    query: listing,
    handle: (call) => list(call).then(([items, pagination]) => ({ items, pagination })),
  }),
  route('POST /ojs/v1/dead-letter/:id/retry', RETRY),
  route('POST /ojs/v1/admin/dead-letter/:id/retry', RETRY),
  route('DELETE /ojs/v1/dead-letter/:id', { summary: 'Remove a discarded job', handle: remove }),
  route('DELETE /ojs/v1/admin/dead-letter/:id', {
    summary: 'Remove a discarded job',
    status: 204,
    handle: remove,
  }),

  route('GET /ojs/v1/admin/dead-letter/stats', {
    summary: 'Count dead letters',
    async handle({ hub }) {
      const [byQueue, byType] = [new Map<string, number>(), new Map<string, number>()];
      let total = 0;
      for await (const { queue, name } of deadLetters(hub, undefined)) {
        byQueue.set(queue, (byQueue.get(queue) ?? 0) + 1);
        byType.set(name, (byType.get(name) ?? 0) + 1);
        total++;
      }
      return { total, by_queue: Object.fromEntries(byQueue), by_type: Object.fromEntries(byType) };
    },
  }),

  route('POST /ojs/v1/admin/jobs/bulk/retry', {
    summary: 'Give all discarded jobs that match new attempts',
    body: z.object({
      filter: z.strictObject({
        state: z.literal('discarded').nullish(),
        queue: name.nullish(),
        type: name.nullish(),
      }),
      confirm: z.literal(true, 'must be true'),
    }),
    async handle({ hub, body: { filter } }) {
      let succeeded = 0;
      for (const queue of await queuesOf(hub, filter.queue))
        succeeded += await hub.queue.deadLetter.replayAll({ queue, name: filter.type ?? undefined });
      return { action: 'retry', succeeded };
    },
  }),
];
