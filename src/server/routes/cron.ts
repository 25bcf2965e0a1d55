import { z } from 'zod';
import type { Counter } from '../../queue/counter.js';
import { Schedules } from '../../schedules/schedules.js';
import { scheduleKind, scheduleOf } from '../../schedules/ticker.js';
import { specOf } from '../../store/job-data.js';
import type { StoredRecord } from '../../store/store.js';
import { checkName } from '../../values/checks.js';
import { invalid, notFound } from '../http/problem.js';
import { check, type Route, route } from '../http/route.js';
import type { Hub } from '../hub.js';
import { checkArgs, prepare } from '../ojs/adding.js';
import { envelopeOf } from '../ojs/envelope.js';
import { type Fields, fields, JOB_EXAMPLE, jobRequest, name } from '../ojs/shapes.js';
import { complete, translate } from '../ojs/translate.js';
import { argsOf, readValue, stamp, viewRetry } from '../ojs/view.js';
import { pageOf, paging } from './paging.js';

/** With `enqueue`, the jobs of an entry form a group that runs one at a time. */
const OVERLAPS = { skip: 'skip', allow: 'allow', cancel_previous: 'replace', enqueue: 'allow' } as const;

const cronRequest = z.object({
  name,
  expression: z.string().nullish(),
  timezone: z.string().nullish(),
  overlap_policy: z.enum(['skip', 'allow', 'cancel_previous', 'enqueue']).nullish(),
  enabled: z.boolean().nullish(),
  job_template: jobRequest.nullish(),
  cron: z.string().nullish().describe('The same as "expression"'),
  type: z.string().nullish().describe('With "args", "meta" and "options", in place of "job_template"'),
  args: z.array(z.unknown()).nullish(),
  meta: fields.nullish(),
  options: fields.nullish(),
});

/** The protocol names an entry in the namespace, and the engine in a queue. */
async function findAll(hub: Hub, id?: string): Promise<StoredRecord[]> {
  const { link } = hub.engine;
  const queues = new Set([...(await hub.ticking.current()), ...(await hub.queue.listQueues())]);
  const reads = [...queues].map(async (queue) =>
    id === undefined
      ? link.allRecords(scheduleKind(queue))
      : ((await link.getRecord(scheduleKind(queue), id)) ?? []),
  );
  return (await Promise.all(reads)).flat().sort((a, b) => (a.key < b.key ? -1 : 1));
}

function viewCron(hub: Hub, record: StoredRecord): Fields {
  const { timing, job, overlap, nextAt, last } = scheduleOf(record);
  const spec = specOf(job);
  const sent = envelopeOf(spec)?.cron;
  const expression = sent?.expression ?? ('cron' in timing ? timing.cron : `@every ${timing.everyMs}ms`);
  const template = {
    type: job.name,
    args: argsOf(readValue(hub.codec, job.payload), spec),
    meta: readValue(hub.codec, spec.meta),
    options: {
      queue: job.queue,
      priority: job.priority,
      timeout_ms: spec.ttrMs,
      tags: spec.tags,
      retry: viewRetry(spec),
    },
  };
  return {
    name: record.key,
    expression,
    cron: expression,
    timezone: 'cron' in timing ? timing.timezone : undefined,
    overlap_policy: sent?.overlap ?? (overlap === 'replace' ? 'cancel_previous' : overlap),
    enabled: nextAt !== undefined,
    status: nextAt === undefined ? 'paused' : 'active',
    job_template: template,
    ...template,
    created_at: stamp(sent?.createdAt),
    next_run_at: stamp(nextAt),
    last_run_at: stamp(last?.at),
  };
}

function answer(hub: Hub, [record]: readonly StoredRecord[], id: string): Fields {
  if (!record) throw notFound('cron entry', id);
  const cron = viewCron(hub, record);
  return { cron, cron_job: cron };
}

async function removeAll(hub: Hub, records: readonly StoredRecord[]): Promise<void> {
  for (const { kind, key } of records)
    await new Schedules(hub.counter(kind.slice(scheduleKind('').length))).remove(key);
}

async function register(hub: Hub, body: z.output<typeof cronRequest>): Promise<Fields> {
  const { name: id, type, args, meta, options } = body;
  const [expression, overlap] = [body.expression ?? body.cron, body.overlap_policy ?? 'skip'];
  if (!expression) throw invalid('expression: is missing');
  const given = translate(body.job_template ?? check(jobRequest, { type, args: args ?? [], meta, options }));
  const { queue, runAt, expiresAt, ...request } = given.request;
  if (given.id || given.unique || given.hold || runAt !== undefined || expiresAt !== undefined)
    throw invalid('The job of a cron entry takes no id, start time, expiry, "unique" or "pending".');
  if (overlap === 'enqueue' && request.group)
    throw invalid('"enqueue" cannot go with the key of a rate limit.');
  await checkArgs(hub, [given]);

  const old = await findAll(hub, id);
  const createdAt =
    old.map((each) => envelopeOf(specOf(scheduleOf(each).job))?.cron?.createdAt)[0] ?? Date.now();
  const envelope = { ...given.spec.envelope, cron: { expression, overlap, createdAt } };
  const translation = { ...given, spec: { ...given.spec, envelope } };
  const group = overlap === 'enqueue' ? `cron:${id}` : request.group;
  const submit: Counter['submit'] = ([job], { source, push }) =>
    hub.backstage.submit([{ ...(job as typeof request), queue }], {
      source,
      async push(made, driver) {
        await prepare(hub, [translation]);
        if (overlap === 'enqueue') await hub.queue.limits.set({ queue, group, concurrency: 1 });
        await hub.ticking.set(queue, true);
        await hub.lobby.enter([queue]);
        return push?.(
          made.map((each) => complete(each, translation)),
          driver,
        );
      },
    });
  const schedules = new Schedules(hub.counter(queue, { submit }));
  const timing = { cron: expression, timezone: body.timezone ?? undefined };
  await schedules.set(id, { ...request, group, ...timing, overlap: OVERLAPS[overlap] });
  await (body.enabled === false ? schedules.pause(id) : schedules.resume(id));
  await removeAll(
    hub,
    old.filter(({ kind }) => kind !== scheduleKind(queue)),
  );
  return answer(hub, await findAll(hub, id), id);
}

export const cronRoutes: Route[] = [
  route('POST /ojs/v1/cron', {
    summary: 'Register a cron entry, or update the one of that name',
    body: cronRequest,
    example: { name: 'digest', expression: '0 9 * * *', job_template: JOB_EXAMPLE },
    status: 201,
    handle: ({ hub, body }) => register(hub, body),
  }),

  route('GET /ojs/v1/cron', {
    summary: 'List cron entries',
    query: paging,
    async handle({ hub, query }) {
      const { items, pagination } = pageOf(await findAll(hub), query);
      const crons = items.map((record) => viewCron(hub, record));
      return { crons, cron_jobs: crons, pagination };
    },
  }),

  route('GET /ojs/v1/cron/:name', {
    summary: 'Read a cron entry',
    handle: async ({ hub, param }) =>
      answer(hub, await findAll(hub, checkName('name', param('name'))), param('name')),
  }),

  route('DELETE /ojs/v1/cron/:name', {
    summary: 'Remove a cron entry',
    async handle({ hub, param }) {
      const records = await findAll(hub, checkName('name', param('name')));
      await removeAll(hub, records);
      return { deleted: true, ...answer(hub, records, param('name')) };
    },
  }),
];
