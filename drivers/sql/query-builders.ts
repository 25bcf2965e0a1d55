import type { Dialect } from './dialect.js';
import type { Run } from './sessions.js';

/** The part of a Kysely `Transaction` that jobmap uses. */
export interface KyselyTransaction {
  readonly isTransaction: boolean;
  withoutPlugins(): { executeQuery(query: never): Promise<{ readonly rows: readonly unknown[] }> };
}

/** The `tx` that Drizzle gives to the callback of `transaction`. */
export interface DrizzleTransaction {
  rollback(): never;
}

/** The way to run statements in a connection, or in a query builder's transaction. Nothing for anything else. */
export function runThrough(tx: unknown, dialect: Dialect): Run | undefined {
  const { isTransaction, withoutPlugins, session } = Object(tx);
  if (isTransaction === true && typeof withoutPlugins === 'function')
    return runOnKysely(tx as KyselyTransaction, dialect);
  return dialect.runOn(session?.client ?? tx);
}

/** Kysely hides its connection, so statements go through it in the form of `CompiledQuery.raw`. */
function runOnKysely(tx: KyselyTransaction, { storeError }: Dialect): Run {
  return async (sql, parameters = []) => {
    const query = { kind: 'RawNode', sqlFragments: [sql], parameters: [] };
    try {
      const { rows } = await tx.withoutPlugins().executeQuery({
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
