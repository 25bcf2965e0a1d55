import type { ComponentChildren, VNode } from 'preact';
import { useContext, useEffect, useRef, useState } from 'preact/hooks';
import { type Loading, post, SessionContext } from './api.js';
import { date, relative, whole } from './format.js';

interface Parent {
  children?: ComponentChildren;
}

export function Heading({
  title,
  note,
  children,
}: Parent & { title: string; note?: ComponentChildren }): VNode {
  useEffect(() => {
    document.title = `${title} · jobmap`;
  }, [title]);
  return (
    <header class="heading">
      <div>
        <h1>{title}</h1>
        {note && <p class="muted">{note}</p>}
      </div>
      <div class="actions">{children}</div>
    </header>
  );
}

export function Card({ title, children }: Parent & { title?: string }): VNode {
  return (
    <section class="card">
      {title && <h2>{title}</h2>}
      {children}
    </section>
  );
}

export function Badge({ status, children }: Parent & { status: string }): VNode {
  return <span class={`badge is-${status}`}>{children ?? status}</span>;
}

export function Time({ at }: { at: number | undefined }): VNode {
  if (at === undefined) return <span class="muted">–</span>;
  return (
    <time dateTime={new Date(at).toISOString()} title={date(at)}>
      {relative(at)}
    </time>
  );
}

export function Empty({ title, children }: Parent & { title: string }): VNode {
  return (
    <div class="empty">
      <strong>{title}</strong>
      <p class="muted">{children}</p>
    </div>
  );
}

/** Shows what has been read, with the failure above it if the last read failed. */
export function Loaded<Data>({
  from,
  children,
}: {
  from: Loading<Data>;
  children: (data: Data) => ComponentChildren;
}): VNode {
  const { refresh } = useContext(SessionContext);
  const { data, error } = from;
  return (
    <>
      {error && (
        <div class="alert" role="alert">
          <span>
            {error.message} {data !== undefined && 'What is shown may be out of date.'}
          </span>
          <button type="button" onClick={refresh}>
            Try again
          </button>
        </div>
      )}
      {data !== undefined && children(data)}
      {data === undefined && !error && (
        <div class="card empty loading" role="status">
          Loading…
        </div>
      )}
    </>
  );
}

export interface Column<Row> {
  readonly title: string;
  /** `main` takes the spare width, and on a phone heads the row. */
  readonly kind?: 'main' | 'number' | 'end' | 'wide';
  cell(row: Row): ComponentChildren;
}

/** On a phone each row becomes a block, in which the cells carry their titles. */
export function Table<Row>(props: {
  rows: readonly Row[];
  columns: readonly Column<Row>[];
  keyOf(row: Row): string;
  empty: VNode;
}): VNode {
  const { rows, columns, keyOf, empty } = props;
  if (rows.length === 0) return empty;
  return (
    <div class="scroll">
      <table>
        <thead>
          <tr>
            {columns.map(({ title, kind }) => (
              <th key={title} scope="col" class={kind}>
                <span>{title}</span>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={keyOf(row)}>
              {columns.map(({ title, kind, cell }) => (
                <td key={title} class={kind} data-title={title}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

export function Tabs({
  label,
  tabs,
}: {
  label: string;
  tabs: { title: string; href: string; isCurrent: boolean; count?: number | undefined }[];
}): VNode {
  return (
    <nav class="tabs" aria-label={label}>
      {tabs.map(({ title, href, isCurrent, count }) => (
        <a key={title} href={href} aria-current={isCurrent ? 'true' : undefined}>
          {title} {count !== undefined && <span class="muted">{whole(count)}</span>}
        </a>
      ))}
    </nav>
  );
}

/** Terms with their values. Those with none are left out. */
export function Facts({ facts }: { facts: Record<string, ComponentChildren> }): VNode {
  return (
    <dl class="facts">
      {Object.entries(facts)
        .filter(([, value]) => value)
        .map(([term, value]) => (
          <div key={term}>
            <dt>{term}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

interface Change {
  path: string;
  body?: object;
  /** What to say once it is made. */
  done: string | ((changed: number) => string);
  afterwards?(): void;
}

/** Gives a function that makes a change and says how it went, and whether one is under way. */
export function useChange(): [(change: Change) => Promise<void>, boolean] {
  const { refresh, tell } = useContext(SessionContext);
  const [isBusy, setBusy] = useState(false);
  const make = async ({ path, body, done, afterwards }: Change): Promise<void> => {
    if (isBusy) return;
    setBusy(true);
    try {
      const changed = await post(path, body);
      if (typeof done === 'function') tell(done(changed));
      else tell(changed > 0 ? done : 'Nothing was changed: it had already moved on.');
      afterwards?.();
    } catch (error) {
      tell((error as Error).message, true);
    }
    setBusy(false);
    refresh();
  };
  return [make, isBusy];
}

/** A button that makes a change, after asking if it has a `question`. Those who may only read do not see it. */
export function Action({
  label,
  question,
  isDanger,
  ...change
}: Change & { label: string; question?: string; isDanger?: boolean }): VNode | null {
  const { canWrite } = useContext(SessionContext);
  const [make, isBusy] = useChange();
  const dialog = useRef<HTMLDialogElement>(null);
  if (!canWrite) return null;
  const confirm = (): void => {
    dialog.current?.close();
    void make(change);
  };
  return (
    <>
      <button
        type="button"
        class={isDanger ? 'danger' : undefined}
        aria-busy={isBusy}
        onClick={question ? () => dialog.current?.showModal() : confirm}
      >
        {label}
      </button>
      {question && (
        <dialog ref={dialog} aria-label={label}>
          <h2>{label}</h2>
          <p>{question}</p>
          <div class="actions">
            <button type="button" onClick={() => dialog.current?.close()}>
              Go back
            </button>
            <button type="button" class={isDanger ? 'primary danger' : 'primary'} onClick={confirm}>
              Confirm
            </button>
          </div>
        </dialog>
      )}
    </>
  );
}

/** Pauses or resumes a queue, group or schedule. */
export function PauseAction({
  of,
  body,
  name,
  isPaused,
}: {
  of: 'queues' | 'schedules';
  body: object;
  name: string;
  isPaused: boolean;
}): VNode {
  const [action, label, done] = isPaused ? ['resume', 'Resume', 'Resumed'] : ['pause', 'Pause', 'Paused'];
  return <Action label={label} path={`${of}/${action}`} body={body} done={`${done} ${name}.`} />;
}
