/** The part of a pg `Client` that jobmap uses, so that its types need not be installed. */
export interface PostgresClient {
  query(config: { text: string; values?: unknown[] }): Promise<unknown>;
  on(event: 'error', listener: (error: Error) => void): unknown;
  off(event: 'error', listener: (error: Error) => void): unknown;
  escapeLiteral(text: string): string;
}

/** The part of a pg `Pool` that jobmap uses. */
export interface PostgresPool {
  readonly totalCount: number;
  connect(): Promise<PostgresClient & { release(destroy?: boolean): void }>;
  on(event: 'error', listener: (error: Error) => void): unknown;
  listenerCount(event: 'error'): number;
  end(): Promise<void>;
}

export function isPool(value: unknown): value is PostgresPool {
  const { connect, totalCount } = Object(value) as Partial<PostgresPool>;
  return typeof connect === 'function' && typeof totalCount === 'number';
}

export function isClient(value: unknown): value is PostgresClient {
  const { query, escapeLiteral } = Object(value) as Partial<PostgresClient>;
  return typeof query === 'function' && typeof escapeLiteral === 'function';
}
