import { StoreError } from '../../src/errors.js';
import { readNamespace } from '../../src/queue/store-options.js';
import { checkBoolean, checkInteger, checkKeys } from '../../src/values/checks.js';

/** The setting that every SQL back end has. */
export interface SqlSettings {
  /** Whether to create and upgrade the tables on connecting. With `false`, apply `migrationSql()` yourself. Default `true`. */
  migrate?: boolean | undefined;
}

/** The statements of each format version, from version 1. A released entry is never edited. */
export type Migrations = readonly (readonly string[])[];

export function readMigrate({ migrate = true }: SqlSettings): boolean {
  return checkBoolean('migrate', migrate);
}

/** The statements that bring tables from a format version, 0 for none, to the latest. Each step records its version. */
export function upgradeFrom(version: number, migrations: Migrations, formatTable: string): string[] {
  return migrations.flatMap((statements, index) =>
    index < version ? [] : [...statements, `INSERT INTO ${formatTable} (version) VALUES (${index + 1})`],
  );
}

/** Tells whether tables of this format version must be migrated. Throws if they cannot be used. */
export function needsUpgrade(
  version: number,
  migrations: Migrations,
  mayMigrate: boolean,
  where: string,
): boolean {
  if (version > migrations.length) {
    throw new StoreError(
      'STORE_TOO_NEW',
      `The jobs in ${where} have format ${version}, which is newer than this jobmap's ${migrations.length}. Upgrade jobmap.`,
    );
  }
  if (version < migrations.length && !mayMigrate) {
    throw new StoreError(
      'STORE_NOT_MIGRATED',
      `The tables in ${where} have format ${version}, not ${migrations.length}, and "migrate" is off. Apply migrationSql({ from: ${version} }).`,
    );
  }
  return version < migrations.length;
}

/** The options of `migrationSql`. */
export interface MigrationSqlOptions {
  /** Default `'jobmap'`. */
  namespace?: string | undefined;
  /** The format version that the tables have. Default 0: there are none. */
  from?: number | undefined;
}

/** The upgrade as one script, for users who apply migrations themselves. */
export function printMigrations(
  options: MigrationSqlOptions,
  schemaOf: (namespace: string) => { readonly migrations: Migrations; readonly format: string },
  terminator = ';',
): string {
  checkKeys('migrationSql', options, ['namespace', 'from']);
  const { migrations, format } = schemaOf(readNamespace(options.namespace));
  const from = checkInteger('from', options.from ?? 0, 0, migrations.length);
  return upgradeFrom(from, migrations, format)
    .map((statement) => `${statement}${terminator}\n`)
    .join('\n');
}
