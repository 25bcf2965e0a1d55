import type { Link } from '../store/link.js';
import { statusAt } from '../store/listing.js';
import type { JobStatus, StoredRecord } from '../store/store.js';
import { isLive } from '../store/transitions.js';
import type { Codec } from '../values/codec.js';
import { timeOfId } from '../values/id.js';
import type { Node, Reason } from './node.js';
import { Run, RunGone } from './run.js';
import { headerOf, PART_KIND, type RunStatus, resultKey, splitResult } from './run-records.js';

/** A run of a workflow, as `list` gives it. */
export interface RunSummary {
  readonly id: string;
  /** That of a graph, or else `chain`, `group` or `batch`. */
  readonly name: string;
  /** The queue that started it. */
  readonly queue: string;
  readonly status: RunStatus;
  /** Why it has failed or was cancelled, or will end so. */
  readonly error: Reason | undefined;
  /** Whether a step is being undone, or its undoing has failed. */
  readonly compensation: 'running' | 'failed' | undefined;
  readonly stepCount: number;
  readonly doneCount: number;
  readonly createdAt: Date;
  readonly finishedAt: Date | undefined;
}

/** A step of a run. */
export interface StepInfo {
  readonly name: string;
  /** A step that was skipped without being tried has no job under this id. */
  readonly jobId: string;
  readonly status: JobStatus | 'skipped' | 'compensated';
  readonly result: unknown;
  readonly error: Reason | undefined;
  /** The numbers of the nodes that come directly after it: an index of `steps`, or past those, of `joins`. */
  readonly next: readonly number[];
  /** The job that undoes it, once that has been added. */
  readonly compensation:
    | { readonly jobId: string; readonly status: JobStatus; readonly error: Reason | undefined }
    | undefined;
}

/** A run of a workflow, with its steps in the order of its definition. */
export interface RunInfo extends RunSummary {
  readonly steps: readonly StepInfo[];
  /** The points at which the members of a group or batch meet, for drawing the graph. */
  readonly joins: readonly { readonly next: readonly number[] }[];
}

export function summarize(record: StoredRecord): RunSummary {
  const { name, queue, status, reason, undoing, steps, done, finishedAt } = headerOf(record);
  return {
    id: record.key,
    name,
    queue,
    status,
    error: reason,
    compensation: undoing === undefined ? undefined : status === 'running' ? 'running' : 'failed',
    stepCount: steps,
    doneCount: done,
    createdAt: new Date(timeOfId(record.key)),
    finishedAt: finishedAt === undefined ? undefined : new Date(finishedAt),
  };
}

/** Gives nothing if the run was removed while it was read. */
export async function describeRun(
  link: Link,
  codec: Codec,
  record: StoredRecord,
): Promise<RunInfo | undefined> {
  const run = Run.of(record);
  try {
    await run.load(link, run.all);
  } catch (error) {
    if (error instanceof RunGone) return undefined;
    throw error;
  }
  const nodes = run.all.map((index) => run.node(index));
  const steps = nodes.slice(0, run.header.steps);
  const underWay = steps.flatMap(({ job, status, undo }) => [
    ...(status === 'released' ? [job?.id as string] : []),
    ...(undo?.status === 'released' ? [undo.id] : []),
  ]);
  const ended = steps.flatMap(({ status }, index) =>
    status === 'done' || status === 'compensated' ? resultKey(run.id, index) : [],
  );
  const [jobs, results] = await Promise.all([link.getJobs(underWay, 0), link.getRecords(PART_KIND, ended)]);
  // Until the run has taken in the end of a job, the step is still under way.
  const statusOf = (id: string): JobStatus => {
    const job = jobs.get(id);
    return isLive(job) ? statusAt(job, link.now()) : 'reserved';
  };
  const describe = ({ job, status, reason, next, undo }: Node, index: number): StepInfo => {
    const { id, name } = job as NonNullable<Node['job']>;
    const result = results.get(resultKey(run.id, index));
    return {
      name,
      jobId: id,
      status: status === 'released' ? statusOf(id) : (status ?? 'blocked'),
      result: result && codec.decode('result', splitResult(result.value)[1]),
      error: reason,
      next,
      compensation: undo && {
        jobId: undo.id,
        status: undo.status === 'released' ? statusOf(undo.id) : (undo.status as JobStatus),
        error: undo.reason,
      },
    };
  };
  return {
    ...summarize(record),
    steps: steps.map(describe),
    joins: nodes.slice(steps.length).map(({ next }) => ({ next })),
  };
}
