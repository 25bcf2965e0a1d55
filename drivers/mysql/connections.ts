import type { Socket } from 'node:net';
import type { Connection, Pool, PoolConnection } from 'mysql2';
import type { Dial } from '../sql/presence.js';
import type { Row } from '../sql/rows.js';
import type { Answer, Lender, Run, Session } from '../sql/sessions.js';
import { isDeadlock, storeError } from './errors.js';

/** mysql2's `Connection` class, which its types declare only as an interface. */
export type ConnectionClass = new (options: { config: unknown }) => Connection;

/** Rows as arrays and text as written, whatever the user's connection is set to. */
const PLAIN = { rowsAsArray: true, nestTables: false, namedPlaceholders: false, typeCast: true };

/** Takes a connection with callbacks or with promises. */
export function runOn(given: object): Run {
  const connection = (
    'promise' in given ? given : (given as { connection: unknown }).connection
  ) as Connection;
  return (sql) =>
    new Promise((resolve, reject) => {
      connection.query({ sql, ...PLAIN }, (error, result, columns) =>
        error ? reject(storeError(error)) : resolve(answerOf(result, columns)),
      );
    });
}

/** A procedure answers with its result sets and then a summary. Their rows are joined. */
function answerOf(result: unknown, columns: readonly unknown[] | undefined): Answer {
  if (!Array.isArray(result)) return { rows: [], changed: (result as { affectedRows: number }).affectedRows };
  return { rows: (Array.isArray(columns?.[0]) ? result.slice(0, -1).flat() : result) as Row[], changed: 0 };
}

export function lenderOf(pool: Pool, isOwn: boolean): Lender {
  if (isOwn) {
    // An idle connection does not keep the process alive.
    pool.on('acquire', (connection) => socketOf(connection).ref());
    pool.on('release', (connection) => socketOf(connection).unref());
  }
  return {
    name: 'MySQL',
    isDeadlock,
    async lend() {
      const connection = await new Promise<PoolConnection>((resolve, reject) => {
        pool.getConnection((error, lent) => (error ? reject(storeError(error)) : resolve(lent)));
      });
      return { ...sessionOn(connection), identity: connection, release: () => connection.release() };
    },
    end: () => new Promise((resolve) => (isOwn ? pool.end(() => resolve()) : resolve())),
  };
}

/** Opens the connection that holds presence, with the pool's settings. */
export function dialOf(pool: Pool, Connection: ConnectionClass): Dial {
  return async (onEnd) => {
    const { connectionConfig } = pool.config as { connectionConfig?: object };
    const connection = new Connection({ config: connectionConfig });
    connection.on('error', onEnd);
    return sessionOn(connection);
  };
}

function sessionOn(connection: Connection): Session {
  const run = runOn(connection);
  let fail: ((error: unknown) => void) | undefined;
  return {
    // mysql2 never answers the running statement of a connection that it was told to end.
    run: (text) =>
      new Promise((resolve, reject) => {
        fail = reject;
        run(text).then(resolve, reject);
      }),
    destroy() {
      connection.on('error', () => 'it is of no further use');
      connection.destroy();
      socketOf(connection).destroy();
      fail?.(storeError(new Error('The connection was ended')));
    },
  };
}

function socketOf(connection: Connection): Socket {
  return (connection as unknown as { stream: Socket }).stream;
}
