import type { VNode } from 'preact';
import type { ScheduleRow } from '../../wire.js';
import { link } from '../address.js';
import { usePoll } from '../api.js';
import { date, duration } from '../format.js';
import {
  Action,
  Badge,
  Card,
  type Column,
  Empty,
  Heading,
  Loaded,
  PauseAction,
  Table,
  Time,
} from '../parts.js';

/** A tick that is this late has no worker to make its job. */
const OVERDUE_MS = 60_000;

const COLUMNS: Column<ScheduleRow>[] = [
  {
    title: 'Schedule',
    kind: 'main',
    cell: ({ id, name, queue, isPaused, nextRuns: [next = Infinity] }) => (
      <>
        <span class="name">{id}</span> {isPaused && <Badge status="waiting">paused</Badge>}
        {next < Date.now() - OVERDUE_MS && <Badge status="failed">overdue</Badge>}
        <span class="line muted">
          <a href={link('jobs', { queue, name })}>{name}</a> in {queue}
        </span>
      </>
    ),
  },
  {
    title: 'When',
    cell: ({ cron, timezone, everyMs }) =>
      everyMs ? (
        `Every ${duration(everyMs)}`
      ) : (
        <>
          <code>{cron}</code>
          <span class="line muted">{timezone}</span>
        </>
      ),
  },
  { title: 'Next', cell: ({ nextRuns }) => <Time at={nextRuns[0]} /> },
  {
    title: 'Coming runs',
    cell: ({ nextRuns }) =>
      nextRuns.map((at) => (
        <small key={at} class="line muted">
          {date(at)}
        </small>
      )),
  },
  {
    title: 'Last',
    cell: ({ lastRunAt, lastJobId }) =>
      lastJobId ? (
        <a href={link(`jobs/${lastJobId}`)}>
          <Time at={lastRunAt} />
        </a>
      ) : (
        <Time at={lastRunAt} />
      ),
  },
  {
    title: 'Actions',
    kind: 'end',
    cell: ({ id, queue, isPaused }) => (
      <>
        <Action
          label="Run now"
          path="schedules/runNow"
          body={{ queue, id }}
          done={`Added a job for ${id}.`}
        />{' '}
        <PauseAction of="schedules" body={{ queue, id }} name={id} isPaused={isPaused} />
      </>
    ),
  },
];

export function Schedules(): VNode {
  return (
    <>
      <Heading title="Schedules" note="Times are in your time zone." />
      <Loaded from={usePoll<ScheduleRow[]>('schedules')}>
        {(rows) => (
          <Card>
            <Table
              rows={rows}
              columns={COLUMNS}
              keyOf={({ queue, id }) => `${queue}\n${id}`}
              empty={
                <Empty title="No schedules">
                  They are made with <code>queue.schedules.set</code>.
                </Empty>
              }
            />
          </Card>
        )}
      </Loaded>
    </>
  );
}
