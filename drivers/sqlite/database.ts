/** The part of a better-sqlite3 `Statement` that jobmap uses. */
export interface SqliteStatement {
  readonly reader: boolean;
  raw(toggle?: boolean): SqliteStatement;
  safeIntegers(toggle?: boolean): SqliteStatement;
  run(...values: unknown[]): { readonly changes: number };
  get(...values: unknown[]): unknown;
  all(...values: unknown[]): unknown[];
}

/** The part of a better-sqlite3 `Database` that jobmap uses, so that its types need not be installed. */
export interface SqliteDatabase {
  readonly open: boolean;
  readonly inTransaction: boolean;
  prepare(sql: string): unknown;
  exec(sql: string): unknown;
  close(): unknown;
}

/** The better-sqlite3 `Database` class. */
export type SqliteConstructor = new (
  path: string,
  options: { timeout: number; readonly?: boolean },
) => SqliteDatabase;

export function isDatabase(value: unknown): value is SqliteDatabase {
  const { prepare, inTransaction } = Object(value) as Partial<SqliteDatabase>;
  return typeof prepare === 'function' && typeof inTransaction === 'boolean';
}
