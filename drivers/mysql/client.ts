/** The part of a mysql2 connection that jobmap uses, with callbacks or promises, so that its types need not be installed. */
export interface MysqlConnection {
  readonly threadId: number;
  query(options: never): unknown;
  beginTransaction(callback: never): unknown;
}

/** The part of a mysql2 pool that jobmap uses, with callbacks or promises. */
export interface MysqlPool {
  getConnection(callback: never): unknown;
  releaseConnection(connection: never): unknown;
}

export function isPool(value: unknown): value is MysqlPool {
  const { getConnection, releaseConnection } = Object(value) as Partial<MysqlPool>;
  return typeof getConnection === 'function' && typeof releaseConnection === 'function';
}

export function isConnection(value: unknown): value is MysqlConnection {
  const { query, beginTransaction } = Object(value) as Partial<MysqlConnection>;
  return typeof query === 'function' && typeof beginTransaction === 'function' && !isPool(value);
}
