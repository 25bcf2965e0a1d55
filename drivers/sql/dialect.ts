import { hasLanded } from './reply.js';
import type { Request } from './request.js';
import type { Row } from './rows.js';
import type { Run } from './sessions.js';
import type { Sql, Tables } from './sql-store.js';

/** The quoted names of a namespace's tables on a server. */
export interface ServerTables extends Tables {
  readonly callers: string;
}

/** Calls the commit routine, and gives its rows. */
export type Call = (request: Request) => Promise<Row[]>;

/** What sets one SQL server apart from another. */
export interface Dialect {
  readonly name: string;
  /** What `tx` may be, for messages. */
  readonly connectionName: string;
  readonly tables: ServerTables;
  /** The server's time in milliseconds, as an expression. */
  readonly now: string;
  /** The statements that begin a READ COMMITTED transaction. */
  readonly begin: readonly string[];
  /** The most JSON to send in one call. */
  readonly maxRequestBytes: number;
  storeError(cause: unknown): Error;
  /** Any text as a constant, whatever the connection's settings. */
  quote(text: string): string;
  /** Gives nothing unless the value is one connection of the dialect's package. */
  runOn(connection: unknown): Run | undefined;
  callOn(run: Run): Call;
  /** Like `callOn`, for the user's connection. Outside their transaction, a call writes nothing and is `outside`. */
  callWithin(run: Run): Promise<Call> | Call;
}

/** Values go in as constants, so that a query can share one text and one round trip with its settings. */
export function bind({ text, values }: Sql, { quote }: Dialect): string {
  let next = 0;
  // The quoted name of a MySQL database may have a `?` of its own.
  return text.replace(/`[^`]*`|\?/g, (match) => {
    if (match !== '?') return match;
    const value = values[next++];
    return typeof value === 'number' ? String(value) : quote(String(value));
  });
}

export function oneOf(column: string, values: readonly string[]): Sql {
  return { text: `${column} IN (${values.map(() => '?').join() || 'NULL'})`, values };
}

/** Makes the calls inside an open transaction until one does not land, and gives the last one's rows. */
export async function callEach(call: Call, requests: readonly Request[]): Promise<Row[]> {
  let rows: Row[] = [];
  for (const request of requests) {
    rows = await call({ joins: true, ...request });
    if (!hasLanded(rows)) break;
  }
  return rows;
}
