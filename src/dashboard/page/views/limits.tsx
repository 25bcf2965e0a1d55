import type { VNode } from 'preact';
import { useContext, useState } from 'preact/hooks';
import type { GroupRow, LimitRow, LimitsView } from '../../wire.js';
import { link } from '../address.js';
import { SessionContext, usePoll } from '../api.js';
import { duration, whole } from '../format.js';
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
  useChange,
} from '../parts.js';

const NONE = <span class="muted">–</span>;

function scopeOf({ group, eachGroup }: LimitRow): string {
  return group === undefined ? (eachGroup ? 'Each group' : 'The whole queue') : `The group ${group}`;
}

const LIMIT_COLUMNS: Column<LimitRow>[] = [
  {
    title: 'Queue',
    kind: 'main',
    cell: (row) => (
      <>
        <span class="name">{row.queue}</span>
        <span class="line muted">{scopeOf(row)}</span>
      </>
    ),
  },
  { title: 'At once', kind: 'number', cell: ({ concurrency }) => concurrency ?? NONE },
  {
    title: 'Rate',
    kind: 'number',
    cell: ({ rate }) => (rate ? `${whole(rate.max)} in ${duration(rate.perMs)}` : NONE),
  },
  { title: 'Weight', kind: 'number', cell: ({ weight }) => weight ?? NONE },
  {
    title: 'Actions',
    kind: 'end',
    cell: ({ queue, group, eachGroup }) => (
      <Action
        label="Lift"
        isDanger
        path="limits/remove"
        body={{ queue, group, eachGroup }}
        done="Lifted the limit."
        question="Jobs that this limit holds back can start at once."
      />
    ),
  },
];

const GROUP_COLUMNS: Column<GroupRow>[] = [
  {
    title: 'Group',
    kind: 'main',
    cell: ({ queue, group, isPaused }) => (
      <>
        <a class="name" href={link('jobs', { queue, group })}>
          {group}
        </a>{' '}
        {isPaused && <Badge status="waiting">paused</Badge>}
      </>
    ),
  },
  { title: 'Queue', cell: ({ queue }) => queue },
  { title: 'Reserved', kind: 'number', cell: ({ running }) => whole(running) },
  { title: 'Waiting', kind: 'number', cell: ({ waiting, hasMore }) => whole(waiting) + (hasMore ? '+' : '') },
  {
    title: 'Actions',
    kind: 'end',
    cell: ({ queue, group, isPaused }) => (
      <PauseAction of="queues" body={{ queue, group }} name={group} isPaused={isPaused} />
    ),
  },
];

function LimitForm({ queues }: { queues: string[] }): VNode {
  const [make, isBusy] = useChange();
  const [scope, setScope] = useState('queue');
  const submit = (form: FormData): void => {
    const number = (name: string): number | undefined =>
      form.get(name) ? Number(form.get(name)) : undefined;
    const body = {
      queue: form.get('queue'),
      group: form.get('group')?.toString().trim(),
      eachGroup: scope === 'eachGroup',
      concurrency: number('concurrency'),
      weight: number('weight'),
      rate: number('max') && { max: number('max'), per: form.get('per') },
    };
    void make({ path: 'limits/set', body, done: 'Set the limit.' });
  };
  return (
    <details class="adder">
      <summary>Set a limit, in place of any that its scope has</summary>
      <form
        class="form"
        onSubmit={(event) => {
          event.preventDefault();
          submit(new FormData(event.currentTarget));
        }}
      >
        <label>
          Queue
          <select name="queue">
            {queues.map((name) => (
              <option key={name} value={name}>
                {name}
              </option>
            ))}
          </select>
        </label>
        <label>
          Scope
          <select value={scope} onChange={({ currentTarget }) => setScope(currentTarget.value)}>
            <option value="queue">The whole queue</option>
            <option value="eachGroup">Each group</option>
            <option value="group">One group</option>
          </select>
        </label>
        {scope === 'group' && (
          <label>
            Group
            <input name="group" required />
          </label>
        )}
        <label>
          At once
          <input name="concurrency" type="number" min={1} />
        </label>
        <label>
          Starts
          <input name="max" type="number" min={1} />
        </label>
        <label>
          Per
          <input name="per" defaultValue="1s" />
        </label>
        {scope !== 'queue' && (
          <label>
            Weight
            <input name="weight" type="number" min={1} max={1000} />
          </label>
        )}
        <button type="submit" class="primary" aria-busy={isBusy}>
          Set
        </button>
      </form>
    </details>
  );
}

export function Limits(): VNode {
  const { canWrite } = useContext(SessionContext);
  return (
    <>
      <Heading title="Limits and groups" note="Limits hold over all workers together." />
      <Loaded from={usePoll<LimitsView>('limits')}>
        {({ queues, limits, groups, hasMoreGroups }) => (
          <>
            <Card title="Limits">
              <Table
                rows={limits}
                columns={LIMIT_COLUMNS}
                keyOf={(row) => `${row.queue}\n${scopeOf(row)}`}
                empty={<Empty title="No limits">Jobs start as fast as workers take them.</Empty>}
              />
              {canWrite && <LimitForm queues={queues} />}
            </Card>
            <Card title="Groups">
              <Table
                rows={groups}
                columns={GROUP_COLUMNS}
                keyOf={({ queue, group }) => `${queue}\n${group}`}
                empty={
                  <Empty title="No active groups">
                    A group is listed while it has jobs, a limit or a pause.
                  </Empty>
                }
              />
              {hasMoreGroups && (
                <footer class="muted">There are more groups. Search the jobs for one by its name.</footer>
              )}
            </Card>
          </>
        )}
      </Loaded>
    </>
  );
}
