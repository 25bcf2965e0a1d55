import type { MigrationSqlOptions } from '../../../drivers/sql/migrations.js';
import { namespaceOf, requireStoreUrl, urlOf, withStore } from '../connect.js';
import { Failure } from '../exit.js';
import { type Flags, refuse } from '../flags.js';
import { answer } from '../output.js';

const SQL_BACK_ENDS: Record<string, () => Promise<{ migrationSql(options: MigrationSqlOptions): string }>> = {
  SQLite: () => import('../../../drivers/sqlite/index.js'),
  PostgreSQL: () => import('../../../drivers/postgres/index.js'),
  MySQL: () => import('../../../drivers/mysql/index.js'),
};

export async function migrate(flags: Flags & { print?: boolean; from?: number }): Promise<void> {
  refuse(flags, ['queue', 'module'], 'with migrate, which takes a --url and a --namespace');
  if (!flags.print) {
    refuse(flags, ['from'], 'without --print');
    const backEnd = await withStore(flags, 'fills', async ({ traits }) => traits.name);
    return answer(flags, { backEnd, upToDate: true }, () => `The ${backEnd} store is up to date.`);
  }
  const { name } = requireStoreUrl(urlOf(flags));
  const backEnd = await SQL_BACK_ENDS[name]?.();
  if (!backEnd) throw new Failure('usage', `The ${name} back end has no SQL to print.`);
  const sql = backEnd.migrationSql({ namespace: namespaceOf(flags), from: flags.from });
  answer(flags, { sql }, () => sql.trimEnd());
}
