import type { VNode } from 'preact';
import { useContext } from 'preact/hooks';
import { given, go, link, type Params } from '../address.js';
import { SessionContext } from '../api.js';
import { date } from '../format.js';

const KEYS = ['queue', 'name', 'group', 'tag', 'text', 'error', 'from', 'to'];
const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;

/** The part of an address that selects jobs. */
export function filterOf(params: Params): Record<string, string> {
  return given(Object.fromEntries(KEYS.map((key) => [key, params[key]])));
}

/** A filter in words, to follow "job" in a question. */
export function inWords({ queue, name, group, tag, text, error, from, to }: Params): string {
  return [
    queue ? `in the queue “${queue}”` : 'in all queues',
    name && `named “${name}”`,
    group && `of the group “${group}”`,
    tag && `tagged “${tag}”`,
    text && `with “${text}” in its payload`,
    error && `with the error “${error}”`,
    Number(from) && `added from ${date(Number(from))}`,
    Number(to) && `added before ${date(Number(to))}`,
  ]
    .filter(Boolean)
    .join(', ');
}

/** A link holds an instant, and the form shows it in the reader's time zone. */
function localTime(instant: string | undefined): string {
  const at = new Date(Number(instant));
  return Number.isNaN(+at) ? '' : new Date(+at - at.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

export function Filters({
  path,
  params,
  queues,
}: {
  path: string;
  params: Params;
  queues: readonly string[];
}): VNode {
  const { refresh } = useContext(SessionContext);
  const submit = (form: HTMLFormElement): void => {
    const fields: Params = Object.fromEntries(
      [...new FormData(form)].map(([key, value]) => [
        key,
        key === 'queue' ? String(value) : String(value).trim(),
      ]),
    );
    for (const key of ['from', 'to']) fields[key] &&= String(+new Date(fields[key]));
    const next = { status: params.status, error: params.error, ...fields };
    if (link(path, next) === location.hash) refresh();
    else go(path, next);
  };
  const field = (name: string, title: string, type = 'text'): VNode => (
    <label class={`field-${name}`}>
      {title}
      <input
        name={name}
        type={type as 'text'}
        autocomplete="off"
        defaultValue={type === 'datetime-local' ? localTime(params[name]) : (params[name] ?? '')}
      />
    </label>
  );
  return (
    <form
      key={JSON.stringify(['name', 'group', 'tag', 'text', 'from', 'to'].map((key) => params[key]))}
      class="card form"
      onSubmit={(event) => {
        event.preventDefault();
        submit(event.currentTarget);
      }}
    >
      {field('text', 'Payload text or job id', 'search')}
      <label>
        Queue
        <select
          name="queue"
          value={params.queue ?? ''}
          onChange={({ currentTarget }) => currentTarget.form?.requestSubmit()}
        >
          <option value="">All queues</option>
          {[...new Set([...queues, params.queue || []].flat())].map((name) => (
            <option key={name} value={name}>
              {name}
            </option>
          ))}
        </select>
      </label>
      {field('name', 'Name')}
      <details open={['group', 'tag', 'from', 'to'].some((key) => params[key]) || undefined}>
        <summary>Group, tag and time</summary>
        <div class="form">
          {field('group', 'Group')}
          {field('tag', 'Tag')}
          {field('from', 'Added from', 'datetime-local')}
          {field('to', 'Added before', 'datetime-local')}
        </div>
      </details>
      <div class="actions">
        <button type="submit" class="primary">
          Search
        </button>
        {KEYS.some((key) => params[key]) && <a href={link(path, { status: params.status })}>Clear</a>}
      </div>
      {params.error && (
        <p class="whole">
          With the error <code>{params.error}</code>
        </p>
      )}
      {UUID.test(params.text ?? '') && (
        <p class="whole">
          <a href={link(`jobs/${params.text}`)}>Open the job with this id →</a>
        </p>
      )}
    </form>
  );
}
