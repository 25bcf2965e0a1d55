import type { VNode } from 'preact';
import type { Failure, Failures, QueueRow } from '../../wire.js';
import { link, type Params, withQuery } from '../address.js';
import { useLines, usePoll } from '../api.js';
import { plural, whole } from '../format.js';
import { Card, type Column, Empty, Heading, Loaded, Table, Time } from '../parts.js';
import { Filters, filterOf } from './filters.js';
import { RetryAll } from './jobs.js';

function columnsOf(filter: Params): Column<Failure>[] {
  return [
    {
      title: 'Error',
      kind: 'main',
      cell: ({ error, names }) => (
        <>
          <a class="name" href={link('jobs', { ...filter, status: 'failed', error })}>
            {error}
          </a>
          <span class="line muted">{names.join(', ')}</span>
        </>
      ),
    },
    {
      title: 'Jobs',
      kind: 'number',
      cell: ({ count }) => <span class="count is-failed">{whole(count)}</span>,
    },
    { title: 'First', kind: 'number', cell: ({ firstAt }) => <Time at={firstAt} /> },
    {
      title: 'Latest',
      kind: 'number',
      cell: ({ lastAt, latestId }) => (
        <a href={link(`jobs/${latestId}`)}>
          <Time at={lastAt} />
        </a>
      ),
    },
    {
      title: 'Actions',
      kind: 'end',
      cell: ({ error }) => <RetryAll filter={{ ...filter, error }} label="Retry" />,
    },
  ];
}

export function FailureList({ params }: { params: Params }): VNode {
  const filter = filterOf(params);
  const queues = usePoll<QueueRow[]>('queues', 30_000).data ?? [];
  const found = useLines<Failures, Failures>(
    withQuery('failures', filter),
    { groups: [], others: 0 },
    (_, line) => line,
  );
  return (
    <>
      <Heading
        title="Failures"
        note="Failed jobs by their last error. A # stands for a number, id or address."
      >
        {!!found.data?.groups.length && <RetryAll filter={filter} label="Retry all that match" />}
      </Heading>
      <Filters path="failures" params={params} queues={queues.map(({ name }) => name)} />
      <Loaded from={found}>
        {({ groups, others }) => (
          <Card>
            <Table
              rows={groups}
              columns={columnsOf(filter)}
              keyOf={({ error }) => error}
              empty={
                found.isDone ? (
                  <Empty title="No failed jobs">A job comes here once it has used all of its attempts.</Empty>
                ) : (
                  <Empty title="None so far" />
                )
              }
            />
            {!found.isDone && (
              <footer aria-live="polite">
                <span class="muted loading">Counting…</span>
              </footer>
            )}
            {others > 0 && <footer class="muted">And {plural(others, 'job')} with other errors.</footer>}
          </Card>
        )}
      </Loaded>
    </>
  );
}
