import { createHash } from 'node:crypto';
import type { Client, ClientConfig } from 'pg';
import { messageOf, OptionError } from '../../src/errors.js';
import type { Dial } from '../sql/presence.js';
import type { Row } from '../sql/rows.js';
import { DEADLINE_MS, type Lender, type Run } from '../sql/sessions.js';
import type { PostgresClient, PostgresPool } from './client.js';
import { isDeadlock, storeError } from './errors.js';

interface Result {
  readonly rows: Row[];
  readonly rowCount: number | null;
}

/** What a pg `Pool` makes its connections from. */
export interface ClientMaker {
  readonly Client: new (config: ClientConfig) => Client;
  readonly options: ClientConfig;
}

const asText = (text: string): string => text;
/** Every value comes as text, whatever parsers the user has set. */
const TYPES = { getTypeParser: () => asText };

/** An `error` event with no listener ends the process. The statement that is running fails by itself. */
function ignore(): void {}

/** Of several statements in one text, the last one's answer is given. `nameOf` names those with values, to prepare them. */
export function runOn(client: PostgresClient, nameOf?: (text: string) => string): Run {
  return async (text, values) => {
    try {
      const name = values && nameOf?.(text);
      const config = { name, text, values: values as string[], rowMode: 'array', types: TYPES };
      const results = (await client.query(config)) as Result | Result[];
      const { rows, rowCount } = Array.isArray(results) ? (results.at(-1) as Result) : results;
      return { rows, changed: rowCount ?? 0 };
    } catch (error) {
      throw storeError(error);
    }
  };
}

export function lenderOf(pool: PostgresPool, isOwn: boolean): Lender {
  if (pool.listenerCount('error') === 0) pool.on('error', ignore);
  const runs = new WeakMap<PostgresClient, Run>();
  const names = new Map<string, string>();

  /** By the text alone, since other queues may prepare the same statement in the same pool. */
  function nameOf(text: string): string {
    if (!names.has(text)) names.set(text, `jobmap ${createHash('sha256').update(text).digest('base64')}`);
    return names.get(text) as string;
  }

  /** A connection's first statement finds out whether it can keep prepared ones. */
  function firstRunOn(client: PostgresClient): Run {
    return async (text, values) => {
      if (!runs.has(client)) runs.set(client, runOn(client, (await isDirect(client)) ? nameOf : undefined));
      return (runs.get(client) as Run)(text, values);
    };
  }

  return {
    name: 'PostgreSQL',
    isDeadlock,
    async lend() {
      const client = await connect(pool);
      client.on('error', ignore);
      return {
        identity: client,
        run: runs.get(client) ?? firstRunOn(client),
        release() {
          client.off('error', ignore);
          client.release();
        },
        destroy() {
          client.release(true);
          cut(client);
        },
      };
    },
    end: async () => (isOwn ? pool.end() : undefined),
  };
}

function connect(pool: PostgresPool): ReturnType<PostgresPool['connect']> {
  try {
    return pool.connect().catch((error: unknown) => Promise.reject(storeError(error)));
  } catch (error) {
    // pg reads its URL only now. The error is not passed on: in some versions it holds that URL.
    const reason = error instanceof URIError ? 'Write a % in it as %25.' : `${messageOf(error)}.`;
    throw new OptionError(`pg cannot use the URL. ${reason}`);
  }
}

/** A pooler makes up the process id that it greets a client with. Through one, no state of a session lasts. */
async function isDirect(client: PostgresClient): Promise<boolean> {
  const { rows } = await runOn(client)('SELECT pg_backend_pid()');
  return Number(rows[0]?.[0]) === (client as { processID?: number }).processID;
}

/** Opens the connection that holds presence and listens for hints. */
export function dialOf(
  { Client, options }: ClientMaker,
  channel: string,
  hear: (queue?: string) => void,
): Dial {
  return async (onEnd) => {
    // The pool hides `password` from spreading.
    const { password } = options;
    const deadlines = { connectionTimeoutMillis: DEADLINE_MS, query_timeout: 2 * DEADLINE_MS };
    const client = new Client({ ...options, ...deadlines, password, keepAlive: true });
    const session = { run: runOn(client), destroy: () => cut(client) };
    client.on('error', onEnd).on('notification', ({ payload }) => hear(payload));
    try {
      await client.connect().catch((error: unknown) => Promise.reject(storeError(error)));
      if (!(await isDirect(client))) return void session.destroy();
      await session.run(`LISTEN "${channel}"`);
    } catch (error) {
      session.destroy();
      throw error;
    }
    hear();
    return session;
  };
}

/** `end` alone waits for the server's goodbye, which a stalled connection never brings. */
function cut(client: PostgresClient): void {
  const { connection } = client as Client;
  void (client as Client).end();
  connection?.stream.destroy();
}
