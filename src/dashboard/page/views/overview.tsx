import type { VNode } from 'preact';
import type { JobStatus } from '../../../store/store.js';
import type { Charts, QueueRow } from '../../wire.js';
import { link, type Params, withQuery } from '../address.js';
import { usePoll } from '../api.js';
import { Chart, Sparkline } from '../chart.js';
import { duration, short, sum, whole } from '../format.js';
import { Badge, Card, type Column, Empty, Heading, Loaded, PauseAction, Table, Tabs } from '../parts.js';

const RANGES = ['15m', '3h', '24h', '30d'];
const COUNTED: readonly JobStatus[] = ['waiting', 'reserved', 'delayed', 'blocked', 'done', 'failed'];

function Tiles({ rows, queue }: { rows: QueueRow[]; queue: string | undefined }): VNode {
  const total = (status: JobStatus): number => sum(rows.map(({ counts }) => counts[status]));
  const oldestMs = Math.max(0, ...rows.map(({ oldestWaitMs }) => oldestWaitMs));
  const jobs = (status: JobStatus): string => link('jobs', { queue, status });
  const tiles = [
    ['Waiting', 'waiting', whole(total('waiting')), jobs('waiting')],
    ['Oldest waiting', 'waiting', oldestMs > 0 ? duration(oldestMs) : '–', jobs('waiting')],
    ['Reserved', 'reserved', whole(total('reserved')), jobs('reserved')],
    ['Delayed', 'delayed', whole(total('delayed')), jobs('delayed')],
    ['Failed', 'failed', whole(total('failed')), link('failures', { queue })],
  ];
  return (
    <div class="tiles">
      {tiles.map(([title, status, value, href]) => (
        <a key={title} class={`card tile is-${status}`} href={href}>
          <span>{title}</span>
          <strong>{value}</strong>
        </a>
      ))}
    </div>
  );
}

function History({ charts }: { charts: Charts }): VNode {
  const { at, stepMs, done, failed, retried, meanWaitMs, maxWaitMs } = charts;
  // The last step of a long range has run for only a part of its time.
  const perMinute = (counts: number[]): number[] =>
    counts.map(
      (count, index) =>
        (count * 60_000) / Math.min(stepMs, Math.max(5000, charts.until - (at[index] as number))),
    );
  const longestMs = Math.max(0, ...maxWaitMs.map(Number));
  return (
    <div class="charts">
      <Chart
        title="Throughput"
        summary={`${short(sum(done))} done`}
        at={at}
        format={short}
        lines={[{ label: 'Done a minute', tone: 'done', values: perMinute(done) }]}
      />
      <Chart
        title="Failures"
        summary={`${short(sum(failed))} failed, ${short(sum(retried))} retried`}
        at={at}
        format={short}
        lines={[
          { label: 'Failed a minute', tone: 'failed', values: perMinute(failed) },
          { label: 'Retried', tone: 'waiting', values: perMinute(retried) },
        ]}
      />
      <Chart
        title="Wait time"
        summary={`${duration(longestMs)} at most`}
        at={at}
        format={duration}
        lines={[
          { label: 'Mean', tone: 'reserved', values: meanWaitMs },
          { label: 'Longest', tone: 'delayed', values: maxWaitMs },
        ]}
      />
    </div>
  );
}

function columnsOf(charts: Charts | undefined, range: string | undefined): Column<QueueRow>[] {
  return [
    {
      title: 'Queue',
      kind: 'main',
      cell: ({ name, isPaused, workers, counts }) => (
        <>
          <a class="name" href={link('', { queue: name, range })}>
            {name}
          </a>{' '}
          {isPaused && <Badge status="waiting">paused</Badge>}
          {!isPaused && workers === 0 && counts.waiting > 0 && <Badge status="failed">no worker</Badge>}
        </>
      ),
    },
    {
      title: 'Throughput',
      kind: 'wide',
      cell: ({ name }) => (
        <Sparkline values={charts?.queues.find((each) => each.name === name)?.done ?? []} />
      ),
    },
    ...COUNTED.map(
      (status): Column<QueueRow> => ({
        title: status,
        kind: 'number',
        cell: ({ name, counts }) => (
          <a
            class={counts[status] > 0 ? `count is-${status}` : 'muted'}
            href={link('jobs', { queue: name, status })}
          >
            {whole(counts[status])}
          </a>
        ),
      }),
    ),
    {
      title: 'Oldest',
      kind: 'number',
      cell: ({ oldestWaitMs }) => (oldestWaitMs > 0 ? duration(oldestWaitMs) : <span class="muted">–</span>),
    },
    { title: 'Workers', kind: 'number', cell: ({ workers }) => workers },
    {
      title: 'Actions',
      kind: 'end',
      cell: ({ name, isPaused }) => (
        <PauseAction of="queues" body={{ queue: name }} name={name} isPaused={isPaused} />
      ),
    },
  ];
}

export function Overview({ params: { queue, range } }: { params: Params }): VNode {
  const queues = usePoll<QueueRow[]>('queues');
  const charts = usePoll<Charts>(withQuery('charts', { queue, range }), 5000);
  const tabs = RANGES.map((title) => ({
    title,
    href: link('', { queue, range: title }),
    isCurrent: title === (range ?? RANGES[0]),
  }));
  return (
    <>
      <Heading title={queue ?? 'Overview'} note={queue && <a href={link('', { range })}>← All queues</a>}>
        <Tabs label="Time range" tabs={tabs} />
      </Heading>
      <Loaded from={queues}>
        {(all) => {
          const rows = all.filter(({ name }) => !queue || name === queue);
          return (
            <>
              <Tiles rows={rows} queue={queue} />
              <Loaded from={queues.error ? { data: charts.data } : charts}>
                {(data) => <History charts={data} />}
              </Loaded>
              <Card>
                <Table
                  rows={rows}
                  columns={columnsOf(charts.data, range)}
                  keyOf={({ name }) => name}
                  empty={
                    <Empty title="No jobs yet">A queue appears here with its first job or worker.</Empty>
                  }
                />
              </Card>
            </>
          );
        }}
      </Loaded>
    </>
  );
}
