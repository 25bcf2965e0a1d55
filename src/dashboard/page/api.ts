import { createContext } from 'preact';
import { useContext, useEffect, useState } from 'preact/hooks';

const BASE = `${location.origin}${location.pathname.replace(/\/$/, '')}/dashboard/`;
const POLL_MS = 2000;
/** A poll rests this many times as long as it took, so that it keeps a store busy for about 2% of the time. */
const REST_FACTOR = 50;
const MAX_REST_MS = 30_000;

/** What every view shares. */
export interface Session {
  readonly canWrite: boolean;
  /** Rises with each change that is made here, which has everything read again. */
  readonly revision: number;
  refresh(): void;
  tell(message: string, isError?: boolean): void;
}

export const SessionContext = createContext<Session>(undefined as never);

export class Refusal extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

async function request(path: string, init: RequestInit): Promise<Response> {
  const response = await fetch(BASE + path, { cache: 'no-store', ...init }).catch(() => {
    throw new Error('The server cannot be reached.');
  });
  if (response.ok) return response;
  if (response.status === 401) throw new Refusal(401, 'You are signed out. Reload the page to sign in.');
  const body = await response.json().catch(() => undefined);
  throw new Refusal(response.status, body?.error?.message ?? `The server answered ${response.status}.`);
}

/** Makes a change, and gives how many things it changed. */
export async function post(path: string, body: object = {}): Promise<number> {
  const headers = { 'Content-Type': 'application/json' };
  return (await (await request(path, { method: 'POST', headers, body: JSON.stringify(body) })).json())
    .changed;
}

/** An answer so far. After a failure, `data` is the last that was read. */
export interface Loading<Data> {
  readonly data?: Data | undefined;
  readonly error?: Error | undefined;
  readonly isDone?: boolean;
}

type Load<Data> = (signal: AbortSignal, update: (state: Loading<Data>) => void) => Promise<void>;

function useLoading<Data>(path: string, load: Load<Data>): Loading<Data> {
  const { revision } = useContext(SessionContext);
  const [state, setState] = useState<Loading<Data> & { path?: string }>({});
  useEffect(() => {
    const leaving = new AbortController();
    void load(leaving.signal, (change) => {
      if (!leaving.signal.aborted)
        setState((old) => ({ data: old.path === path ? old.data : undefined, ...change, path }));
    });
    return () => leaving.abort();
  }, [path, revision]);
  return state.path === path ? state : {};
}

/** Reads a route again and again, while the page can be seen. */
export function usePoll<Data>(path: string, everyMs = POLL_MS): Loading<Data> {
  return useLoading<Data>(path, async (signal, update) => {
    for (let lastMs = 0; !signal.aborted; ) {
      const startedAt = performance.now();
      try {
        update({ data: await (await request(path, { signal })).json() });
      } catch (error) {
        update({ error: error as Error });
        // Each further try would have the browser ask for the token again.
        if (error instanceof Refusal && error.status === 401) return;
      }
      const tookMs = performance.now() - startedAt;
      // One slow answer, as while the page is loading, is no sign of a costly route.
      const restMs = Math.min(MAX_REST_MS, Math.max(everyMs, Math.min(tookMs, lastMs) * REST_FACTOR));
      lastMs = tookMs;
      await new Promise((resolve) => setTimeout(resolve, restMs));
      if (document.hidden)
        await new Promise((resolve) =>
          document.addEventListener('visibilitychange', resolve, { once: true, signal }),
        );
    }
  });
}

/** Reads a route's lines of JSON as they come, and folds them into one value. */
export function useLines<Line, Data>(
  path: string,
  empty: Data,
  fold: (data: Data, line: Line) => Data,
): Loading<Data> {
  return useLoading<Data>(path, async (signal, update) => {
    try {
      const body = (await request(path, { signal })).body as NonNullable<Response['body']>;
      const reader = body.pipeThrough(new TextDecoderStream()).getReader();
      let [data, rest] = [empty, ''];
      for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
        const lines = (rest + chunk.value).split('\n');
        rest = lines.pop() as string;
        for (const line of lines.map((text) => JSON.parse(text))) {
          if (line.error) throw new Error(line.error.message);
          data = fold(data, line);
        }
        update({ data });
      }
      update({ data, isDone: true });
    } catch (error) {
      update({ error: error as Error, isDone: true });
    }
  });
}
