import { type Migrations, needsUpgrade, upgradeFrom } from './migrations.js';
import { DEADLINE_MS, type Run, type Sessions } from './sessions.js';

/** How long a migration may take, with the wait for others. */
export const MIGRATION_MS = 60_000;

/** A namespace's tables on a server, and how to change them safely. */
export interface Migratable {
  readonly migrations: Migrations;
  readonly format: string;
  /** The namespace in messages. */
  readonly where: string;
  /** Gives a row if the format table exists. */
  readonly findFormat: string;
  /** Runs the work while no other connection migrates this namespace. */
  exclusively(run: Run, work: () => Promise<void>): Promise<void>;
}

/** Brings the tables to the latest format. Where they have it, this only reads, and needs no right to create. */
export async function migrateServer(
  sessions: Sessions,
  schema: Migratable,
  mayMigrate: boolean,
): Promise<void> {
  const { migrations, format, where, findFormat } = schema;
  const due = async (run: Run): Promise<string[]> => {
    const exists = (await run(findFormat)).rows.length > 0;
    const version = exists ? Number((await run(`SELECT max(version) FROM ${format}`)).rows[0]?.[0]) : 0;
    return needsUpgrade(version, migrations, mayMigrate, where)
      ? upgradeFrom(version, migrations, format)
      : [];
  };
  if ((await sessions.useWithin(DEADLINE_MS, due)).length === 0) return;
  await sessions.useWithin(MIGRATION_MS, (run) =>
    schema.exclusively(run, async () => {
      for (const statement of await due(run)) await run(statement);
    }),
  );
}
