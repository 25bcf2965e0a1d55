import type { VNode } from 'preact';
import { JOB_STATUSES, type JobStatus } from '../../../store/store.js';
import type { Found, JobRow, QueueRow } from '../../wire.js';
import { link, type Params, withQuery } from '../address.js';
import { useLines, usePoll } from '../api.js';
import { plural, shortId, sum } from '../format.js';
import { Action, Badge, Card, type Column, Empty, Heading, Loaded, Table, Tabs, Time } from '../parts.js';
import { Filters, filterOf, inWords } from './filters.js';

const FIRST_ROWS = 50;
const MAX_ROWS = 5000;

export function isUnfinished(status: string | undefined): boolean {
  return ['waiting', 'blocked', 'delayed', 'reserved'].includes(status ?? '');
}

export function RetryAll({ filter, label }: { filter: Params; label: string }): VNode {
  return (
    <Action
      label={label}
      path="jobs/retry"
      body={{ ...filter, status: 'failed' }}
      question={`Every failed job ${inWords(filter)} gets a new set of attempts.`}
      done={(count) => `Retried ${plural(count, 'job')}.`}
    />
  );
}

/** The server gives each queue's first matches in its order. This makes one list of them. */
function merged(jobs: JobRow[], status: string | undefined): JobRow[] {
  if (jobs.every(({ queue }) => queue === jobs[0]?.queue)) return jobs;
  if (!status) return jobs.toSorted((a, b) => b.createdAt - a.createdAt);
  return jobs.toSorted((a, b) => (status === 'waiting' || status === 'delayed' ? a.at - b.at : b.at - a.at));
}

function columnsOf(status: string | undefined): Column<JobRow>[] {
  return [
    {
      title: 'Job',
      kind: 'main',
      cell: ({ id, name, payload, error }) => (
        <>
          <a class="name" href={link(`jobs/${id}`)}>
            {name}
          </a>{' '}
          <code class="muted">{shortId(id)}</code>
          <code class="line muted">{payload}</code>
          {error && <span class="line error">{error}</span>}
        </>
      ),
    },
    { title: 'Queue', cell: ({ queue }) => queue },
    { title: 'Status', cell: (job) => <Badge status={job.status} /> },
    { title: 'Attempt', kind: 'number', cell: ({ attempt }) => attempt },
    status
      ? { title: status === 'delayed' ? 'Due' : 'Since', kind: 'number', cell: ({ at }) => <Time at={at} /> }
      : { title: 'Added', kind: 'number', cell: ({ createdAt }) => <Time at={createdAt} /> },
  ];
}

export function Jobs({ params }: { params: Params }): VNode {
  const { status } = params;
  const filter = filterOf(params);
  const limit = Math.min(MAX_ROWS, Number(params.rows) || FIRST_ROWS);
  const queues = usePoll<QueueRow[]>('queues').data;
  const found = useLines<Found, JobRow[]>(
    withQuery('jobs', { ...filter, status, limit: String(limit + 1) }),
    [],
    (jobs, line) => (line.jobs.length > 0 ? [...jobs, ...line.jobs] : jobs),
  );
  // The store counts whole queues only.
  const isCounted = Object.keys(filter).every((key) => key === 'queue');
  const countOf = (each: JobStatus): number | undefined =>
    isCounted && queues
      ? sum(queues.map(({ name, counts }) => (!filter.queue || name === filter.queue ? counts[each] : 0)))
      : undefined;
  const tabs = [undefined, ...JOB_STATUSES].map((each) => ({
    title: each ?? 'all',
    href: link('jobs', { ...filter, status: each }),
    isCurrent: each === status,
    count: each && countOf(each),
  }));
  const hasJobs = !!found.data?.length;
  return (
    <>
      <Heading title="Jobs">
        {hasJobs && status === 'failed' && <RetryAll filter={filter} label="Retry all that match" />}
        {hasJobs && isUnfinished(status) && (
          <Action
            label="Cancel all that match"
            isDanger
            path="jobs/cancel"
            body={{ ...filter, status }}
            question={`Every ${status} job ${inWords(filter)} is cancelled. This cannot be undone.`}
            done={(count) => `Cancelled ${plural(count, 'job')}.`}
          />
        )}
      </Heading>
      <Filters path="jobs" params={params} queues={queues?.map(({ name }) => name) ?? []} />
      <Tabs label="Status" tabs={tabs} />
      <Loaded from={found}>
        {(jobs) => (
          <Card>
            <Table
              rows={merged(jobs, status).slice(0, limit)}
              columns={columnsOf(status)}
              keyOf={({ id }) => id}
              empty={
                found.isDone ? (
                  <Empty title="No jobs match">Finished jobs leave under the retention rules.</Empty>
                ) : (
                  <Empty title="No match so far" />
                )
              }
            />
            {(hasJobs || !found.isDone) && (
              <footer aria-live="polite">
                <span class={found.isDone ? 'muted' : 'muted loading'}>
                  {found.isDone
                    ? `${jobs.length > limit ? 'The first ' : ''}${plural(Math.min(limit, jobs.length), 'job')}`
                    : 'Searching…'}
                </span>
                {jobs.length > limit && limit < MAX_ROWS && (
                  <a href={link('jobs', { ...params, rows: String(limit * 4) })}>Show more</a>
                )}
              </footer>
            )}
          </Card>
        )}
      </Loaded>
    </>
  );
}
