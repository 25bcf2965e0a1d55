import type { StoreQueue } from '../../queue/store-queue.js';
import type { RunInfo } from '../../workflows/run-info.js';
import type { RunFilter } from '../../workflows/workflows.js';
import { withQueue } from '../connect.js';
import { Failure } from '../exit.js';
import { type Flags, given, refuse } from '../flags.js';
import { answer, brief, confirm, fields, table } from '../output.js';
import { toJson } from '../text.js';
import { absent, offerMore } from './inspect.js';

type RunFlags = Flags & { yes?: boolean };

export function list(flags: Flags & RunFilter): Promise<void> {
  refuse(flags, ['queue'], 'here: workflows belong to the namespace');
  return withQueue(flags, 'uses', async (queue) => {
    const page = await queue.workflows.list(given(flags, ['status', 'name', 'limit', 'cursor']));
    const rows = page.runs.map((run) => [
      run.id,
      run.name,
      run.status,
      `${run.doneCount}/${run.stepCount}`,
      run.createdAt,
      run.error && brief(run.error.message),
    ]);
    answer(flags, page, () =>
      rows.length > 0
        ? table(['id', 'name', 'status', 'steps', 'started', 'error'], rows)
        : 'No workflows match.',
    );
    offerMore(flags, page.cursor);
  });
}

export function show(flags: Flags, id: string): Promise<void> {
  return withQueue(flags, 'uses', async (queue) => {
    const run = await runOf(flags, queue, id);
    const { name, status, compensation, error, createdAt: started, finishedAt: finished } = run;
    const steps = run.steps.map((step) => [
      step.name,
      step.status,
      step.jobId,
      brief(step.error?.message ?? (step.result === undefined ? '' : toJson(step.result))),
    ]);
    answer(flags, run, () =>
      [
        fields({
          id: run.id,
          name,
          queue: run.queue,
          status,
          compensation,
          error: error?.message,
          started,
          finished,
        }),
        table(['step', 'status', 'job', 'result or error'], steps),
      ].join('\n\n'),
    );
  });
}

export function retry(flags: Flags, id: string): Promise<void> {
  return change(flags, id, 'Retried', ({ workflows }, run) =>
    run.compensation === 'failed' ? workflows.retryCompensation(id) : workflows.retry(id),
  );
}

export function cancel(flags: RunFlags, id: string): Promise<void> {
  return change(flags, id, 'Cancelled', async ({ workflows }, run) => {
    await confirm(flags, `cancel this run of "${run.name}", and undo its steps that have a compensation`);
    return workflows.cancel(id);
  });
}

export function remove(flags: RunFlags, id: string): Promise<void> {
  return change(flags, id, 'Removed', async ({ workflows }, run) => {
    await confirm(flags, `delete this run of "${run.name}" for good`);
    return workflows.remove(id);
  });
}

function change(
  flags: Flags,
  id: string,
  deed: string,
  act: (queue: StoreQueue, run: RunInfo) => Promise<boolean>,
): Promise<void> {
  return withQueue(flags, 'uses', async (queue) => {
    const run = await runOf(flags, queue, id);
    if (!(await act(queue, run)))
      throw new Failure('failed', `Workflow ${id} is ${run.status}, so it was not ${deed.toLowerCase()}.`);
    answer(flags, { [deed.toLowerCase()]: 1 }, () => `${deed} workflow ${run.id}.`);
  });
}

async function runOf(flags: Flags, queue: StoreQueue, id: string): Promise<RunInfo> {
  const run = await queue.workflows.get(id);
  if (!run || (flags.queue !== undefined && run.queue !== queue.name))
    throw new Failure('notFound', absent(flags, `workflow ${id}`));
  return run;
}
