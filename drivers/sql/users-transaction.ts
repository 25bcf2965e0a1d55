import { OptionError } from '../../src/errors.js';
import type { Run } from './sessions.js';

/** The part of a Kysely `Transaction` that jobmap uses. */
export interface KyselyTransaction {
  readonly isTransaction: boolean;
  executeQuery(query: never): Promise<{ readonly rows: readonly unknown[] }>;
}

/** The `tx` that Drizzle gives to the callback of `transaction`. */
export interface DrizzleTransaction {
  rollback(): never;
  readonly _: { readonly session: unknown };
}

/** How a dialect reaches the user's transaction. */
export interface TransactionAccess {
  /** What `tx` may be, for messages. */
  readonly connectionName: string;
  /** Gives nothing unless the value is one connection of the dialect's package. */
  runOn(connection: unknown): Run | undefined;
  storeError(cause: unknown): Error;
}

/** The way to run statements in what the user gave as `tx`. */
export function runWithin(tx: unknown, access: TransactionAccess): Run {
  const { isTransaction, executeQuery, _: drizzle } = Object(tx);
  const isKysely = isTransaction === true && typeof executeQuery === 'function';
  const run = isKysely
    ? runOnKysely(tx as KyselyTransaction, access)
    : access.runOn(drizzle?.session?.client ?? tx);
  if (!run) throw notInTransaction(access);
  return run;
}

export function notInTransaction({ connectionName }: TransactionAccess): OptionError {
  return new OptionError(
    `"tx" must be ${connectionName} with an open transaction, or a Kysely or Drizzle transaction. A pool is not one, nor is a transaction that has ended. Nothing was written.`,
  );
}

/** Kysely hides its connection, so statements go through it in the form of `CompiledQuery.raw`. */
function runOnKysely(tx: KyselyTransaction, { storeError }: TransactionAccess): Run {
  return async (sql, parameters = []) => {
    const query = { kind: 'RawNode', sqlFragments: [sql], parameters: [] };
    try {
      const { rows } = await tx.executeQuery({
        sql,
        parameters,
        query,
        queryId: { queryId: 'jobmap' },
      } as never);
      // A MySQL procedure answers with its result sets, and then a summary.
      const found: readonly unknown[] = Array.isArray(rows[0]) ? rows[0] : rows;
      return { rows: found.map((row) => Object.values(row as object)), changed: 0 };
    } catch (error) {
      throw storeError(error);
    }
  };
}
