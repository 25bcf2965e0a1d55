import type { VNode } from 'preact';
import type { RunRow, RunView } from '../../wire.js';
import { link, type Params, withQuery } from '../address.js';
import { usePoll } from '../api.js';
import { date, duration, plural, shortId, whole } from '../format.js';
import {
  Action,
  Badge,
  Card,
  type Column,
  Empty,
  Facts,
  Heading,
  Loaded,
  Table,
  Tabs,
  Time,
} from '../parts.js';
import { Graph } from './graph.js';

const STATUSES = ['running', 'done', 'failed', 'cancelled'];
const MAX_ROWS = 1000;

function Steps({ run: { doneCount, stepCount } }: { run: RunRow }): VNode {
  return (
    <span class="steps">
      <progress value={doneCount} max={stepCount} aria-label="Steps done" /> {whole(doneCount)} of{' '}
      {whole(stepCount)}
    </span>
  );
}

const COLUMNS: Column<RunRow>[] = [
  {
    title: 'Workflow',
    kind: 'main',
    cell: ({ id, name, error }) => (
      <>
        <a class="name" href={link(`workflows/${id}`)}>
          {name}
        </a>{' '}
        <code class="muted">{shortId(id)}</code>
        {error && <span class="line error">{error}</span>}
      </>
    ),
  },
  { title: 'Queue', cell: ({ queue }) => queue },
  { title: 'Steps', cell: (run) => <Steps run={run} /> },
  { title: 'Started', kind: 'number', cell: ({ createdAt }) => <Time at={createdAt} /> },
  { title: 'Ended', kind: 'number', cell: ({ finishedAt }) => <Time at={finishedAt} /> },
];

export function Runs({ params: { status = 'running', rows } }: { params: Params }): VNode {
  const limit = Math.min(MAX_ROWS, Number(rows) || 50);
  const runs = usePoll<RunRow[]>(withQuery('workflows', { status, limit: String(limit) }));
  return (
    <>
      <Heading title="Workflows" />
      <Tabs
        label="Status"
        tabs={STATUSES.map((title) => ({
          title,
          href: link('workflows', { status: title }),
          isCurrent: title === status,
        }))}
      />
      <Loaded from={runs}>
        {(data) => (
          <Card>
            <Table
              rows={data}
              columns={COLUMNS}
              keyOf={({ id }) => id}
              empty={
                <Empty title={`No ${status} workflows`}>
                  Runs are started with <code>queue.workflows.start</code>.
                </Empty>
              }
            />
            {data.length === limit && limit < MAX_ROWS && (
              <footer>
                <a href={link('workflows', { status, rows: String(limit * 4) })}>Show more</a>
              </footer>
            )}
          </Card>
        )}
      </Loaded>
    </>
  );
}

export function Run({ id }: { id: string }): VNode {
  const path = `workflows/${id}`;
  const loading = usePoll<RunView>(path, 1000);
  const { name = 'Workflow', status, compensation } = loading.data ?? {};
  return (
    <>
      <Heading title={name} note={<code>{id}</code>}>
        {status === 'running' && (
          <Action
            label="Cancel"
            isDanger
            path={`${path}/cancel`}
            done="Cancelled the workflow."
            question="Steps that have not ended are cancelled, and those that are done are compensated."
          />
        )}
        {compensation === 'failed' && (
          <Action
            label="Retry compensation"
            path={`${path}/retryCompensation`}
            done="The compensation has a new set of attempts."
          />
        )}
        {!compensation && (status === 'failed' || status === 'cancelled') && (
          <Action label="Retry" path={`${path}/retry`} done="The workflow goes on." />
        )}
      </Heading>
      <Loaded from={loading}>
        {(run) => (
          <>
            {run.error && <p class="alert">{run.error}</p>}
            <Card>
              <Facts
                facts={{
                  Status: <Badge status={run.status} />,
                  Compensation: run.compensation && <Badge status={run.compensation} />,
                  Queue: <a href={link('', { queue: run.queue })}>{run.queue}</a>,
                  Steps: <Steps run={run} />,
                  Started: date(run.createdAt),
                  Took: run.finishedAt && duration(run.finishedAt - run.createdAt),
                }}
              />
            </Card>
            <Card>
              <Graph drawing={run.drawing} />
              {run.drawing.undrawn > 0 && (
                <footer class="muted">And {plural(run.drawing.undrawn, 'later step')}.</footer>
              )}
            </Card>
          </>
        )}
      </Loaded>
    </>
  );
}
