import type { Row } from '../sql/rows.js';
import type { SqliteDatabase, SqliteStatement } from './database.js';

/** A connection's prepared statements, by their text. Rows come as arrays, and integers as numbers. */
export class Statements {
  readonly #database: SqliteDatabase;
  readonly #prepared = new Map<string, SqliteStatement>();

  constructor(database: SqliteDatabase) {
    this.#database = database;
  }

  of(sql: string): SqliteStatement {
    let statement = this.#prepared.get(sql);
    if (!statement) {
      statement = (this.#database.prepare(sql) as SqliteStatement).safeIntegers(false);
      if (statement.reader) statement.raw();
      this.#prepared.set(sql, statement);
    }
    return statement;
  }

  /** The first column of the first row, or `undefined` if that is NULL or there is none. */
  value<Value>(sql: string, ...values: unknown[]): Value | undefined {
    return ((this.of(sql).get(...values) as Row | undefined)?.[0] ?? undefined) as Value | undefined;
  }

  /** The full path of the database's file; empty for one in memory. */
  file(): string {
    return (this.of('PRAGMA database_list').get() as Row)[2] as string;
  }
}
