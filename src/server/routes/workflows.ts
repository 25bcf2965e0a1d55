import { z } from 'zod';
import type { NewJob } from '../../store/driver.js';
import { newId, normalizeId, timeOfId } from '../../values/id.js';
import { compose } from '../../workflows/blueprint.js';
import type { Composition } from '../../workflows/composition.js';
import { Run, RunGone } from '../../workflows/run.js';
import { startRun } from '../../workflows/run-operations.js';
import { RUN_KIND } from '../../workflows/run-records.js';
import { conflict, invalid, notFound } from '../http/problem.js';
import { check, Reply, type Route, route } from '../http/route.js';
import type { Hub } from '../hub.js';
import { checkArgs, prepare, withChosenIds } from '../ojs/adding.js';
import { type Fields, fields, JOB_EXAMPLE, jobRequest, name } from '../ojs/shapes.js';
import { complete, type Translation, translate } from '../ojs/translate.js';
import { stamp } from '../ojs/view.js';

const KINDS = ['chain', 'group', 'batch'] as const;
const STEP_STATES = { released: 'active', done: 'completed', compensated: 'completed' } as Record<
  string,
  string
>;

const members = z.array(fields).min(1).nullish().describe('Jobs, or workflows');
const workflowRequest = z.object({
  type: z.enum(KINDS),
  name: name.nullish(),
  steps: members,
  jobs: members,
  callbacks: z
    .object({
      on_complete: jobRequest.nullish(),
      on_success: jobRequest.nullish(),
      on_failure: jobRequest.nullish(),
    })
    .nullish(),
});

/** Gives the engine's composition, and notes the translation of each of its jobs. */
function composition(
  workflow: z.output<typeof workflowRequest>,
  jobs: Map<object, Translation>,
): Composition<unknown> {
  const { type: kind, callbacks } = workflow;
  const step = (order: z.output<typeof jobRequest> | null | undefined): object | undefined => {
    if (!order) return undefined;
    const job = translate(order);
    if (job.unique || job.hold) throw invalid('A step of a workflow cannot be "unique" or "pending".');
    jobs.set(job.request, job);
    return job.request;
  };
  const parts = (workflow.steps ?? workflow.jobs)?.map((part) =>
    'args' in part || !KINDS.includes(part.type as typeof kind)
      ? step(check(jobRequest, part))
      : composition(check(workflowRequest, part), jobs),
  );
  if (!parts) throw invalid(`${kind === 'chain' ? 'steps' : 'jobs'}: is missing`);
  if (kind !== 'batch') {
    if (callbacks) throw invalid('Only a batch has "callbacks".');
    return { kind, parts };
  }
  const [onComplete, onSuccess, onFailure] = [
    callbacks?.on_complete,
    callbacks?.on_success,
    callbacks?.on_failure,
  ].map(step);
  return { kind, parts, callbacks: { onComplete, onSuccess, onFailure } };
}

async function readRun(hub: Hub, id: string): Promise<Run> {
  const { link } = hub.engine;
  const key = normalizeId(id);
  const record = key && (await link.getRecord(RUN_KIND, key));
  if (!record) throw notFound('workflow', id);
  const run = Run.of(record);
  await run
    .load(link, run.all)
    .catch((error) => Promise.reject(error instanceof RunGone ? notFound('workflow', id) : error));
  return run;
}

/** The official client reads a workflow at the top of the answer, and the protocol's cases under `workflow`. */
function viewRun(run: Run): Fields {
  const { header, id } = run;
  const [, type = 'graph', given] = header.isGraph ? [] : (/^(\w+)(?::(.*))?$/.exec(header.name) ?? []);
  const nodes = run.all.map((index) => run.node(index)).filter(({ job }) => job);
  const own = nodes.filter(({ on }) => !on);
  const count = (status: string): number => own.filter((node) => node.status === status).length;
  const [total, completed, failed] = [own.length, count('done'), count('failed')];
  const unit = type === 'chain' ? 'steps' : 'jobs';
  const times = { created_at: stamp(timeOfId(id)), completed_at: stamp(header.finishedAt) };
  const workflow = {
    id,
    type,
    name: header.isGraph ? header.name : given,
    state: header.isCancelled ? 'cancelled' : header.status === 'done' ? 'completed' : header.status,
    [`${unit}_total`]: total,
    [`${unit}_completed`]: completed,
    [`${unit}_failed`]: failed,
    ...times,
    metadata: { ...times, job_count: total, completed_count: completed, failed_count: failed },
  };
  const steps = nodes.map(({ job, status = 'waiting' }) => ({
    job_id: job?.id,
    type: job?.name,
    state: STEP_STATES[status] ?? status,
  }));
  return { ...workflow, workflow: { ...workflow, steps } };
}

export const workflowRoutes: Route[] = [
  route('POST /ojs/v1/workflows', {
    summary: 'Start a chain, group or batch',
    body: workflowRequest,
    example: { type: 'chain', steps: [JOB_EXAMPLE, JOB_EXAMPLE] },
    status: 201,
    async handle({ hub, body }) {
      const byRequest = new Map<object, Translation>();
      const composed = compose(composition(body, byRequest));
      const blueprint = { ...composed, name: body.name ? `${body.type}:${body.name}` : body.type };
      const steps = blueprint.steps.map(({ request }) => byRequest.get(request) as Translation);
      const start = { id: newId(), queue: (steps[0] as Translation).request.queue, blueprint, tx: undefined };
      let headers: Record<string, string> | undefined;
      const push = async (made: readonly NewJob[]): Promise<void> => {
        const jobs = made.map((job, index) => complete(job, steps[index] as Translation));
        ({ headers } = await hub.bounds.admit(jobs, async () => {
          await prepare(hub, steps);
          await withChosenIds(hub, steps, () => startRun(hub.engine, start, jobs));
        }));
      };
      await checkArgs(hub, steps);
      await hub.backstage.submit(
        steps.map(({ request }) => request),
        { source: 'workflow', ids: steps.map(({ id }) => id), push },
      );
      return new Reply(201, viewRun(await readRun(hub, start.id)), headers);
    },
  }),

  route('GET /ojs/v1/workflows/:id', {
    summary: 'Read a workflow',
    handle: async ({ hub, param }) => viewRun(await readRun(hub, param('id'))),
  }),

  route('DELETE /ojs/v1/workflows/:id', {
    summary: 'Cancel a workflow',
    async handle({ hub, param }) {
      const run = await readRun(hub, param('id'));
      if (!(await hub.queue.workflows.cancel(run.id)))
        throw conflict(`Workflow ${run.id} has already ended.`);
      // The retention rules may keep no cancelled run.
      run.header.isCancelled = true;
      return viewRun(await readRun(hub, run.id).catch(() => run));
    },
  }),
];
