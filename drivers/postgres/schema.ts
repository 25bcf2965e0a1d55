import type { ServerTables } from '../sql/dialect.js';
import type { Migratable } from '../sql/server-migrations.js';
import { commitFunction } from './commit-function.js';

export const BEGIN = 'BEGIN ISOLATION LEVEL READ COMMITTED';

/** A namespace's schema: the quoted names of what is in it, and how to make it. */
export interface Schema extends ServerTables, Migratable {
  readonly namespace: string;
  readonly seqs: string;
  readonly commit: string;
  /** Where hints are sent. The payload is a queue's name. */
  readonly channel: string;
}

/**
 * Every job leaves dead rows at the head of the line, which each claim walks past. So vacuum starts
 * at a fixed number of them, is not slowed, always cleans the indexes, and takes no lock to shrink the file.
 */
const VACUUM = `autovacuum_vacuum_scale_factor = 0.002, autovacuum_vacuum_threshold = 2000,
  autovacuum_vacuum_cost_delay = 0, vacuum_index_cleanup = true, vacuum_truncate = false`;

/** A claim gives each row a second index entry. With room beside the first, no page splits, and it takes 15% less time. */
const ROOM = 'fillfactor = 45';

export function schemaOf(namespace: string): Schema {
  const name = (object: string): string => `"${namespace}".${object}`;
  const names = {
    namespace,
    jobs: name('jobs'),
    seqs: name('job_seqs'),
    records: name('records'),
    callers: name('callers'),
    format: name('format'),
    commit: name('commit'),
    channel: `jobmap:${namespace}`,
  };
  const { jobs, seqs, records, callers, format } = names;
  const first = [
    // IF NOT EXISTS would need the right to create schemas even where this one was made beforehand.
    `DO $$ BEGIN
  IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = '${namespace}') THEN CREATE SCHEMA "${namespace}"; END IF;
END $$`,
    `CREATE TABLE ${format} (version integer PRIMARY KEY)`,
    `CREATE TABLE ${jobs} (
  id uuid PRIMARY KEY WITH (${ROOM}),
  seq bigint NOT NULL,
  place bigint NOT NULL,
  ranking bigint NOT NULL,
  at_ms bigint NOT NULL,
  version bigint NOT NULL,
  status smallint NOT NULL,
  queue text COLLATE "C" NOT NULL,
  hold text COLLATE "C" NOT NULL,
  lease text NOT NULL,
  name text NOT NULL,
  spec text NOT NULL,
  state text NOT NULL,
  payload text NOT NULL
) WITH (${VACUUM})`,
    `CREATE SEQUENCE ${seqs} MAXVALUE ${2 ** 42} OWNED BY ${jobs}.seq`,
    `CREATE INDEX jobs_by_seq ON ${jobs} (seq) WITH (${ROOM})`,
    `CREATE INDEX jobs_by_place ON ${jobs} (queue, status, hold, place, seq)`,
    `CREATE TABLE ${records} (
  at_ms bigint NOT NULL,
  version bigint NOT NULL,
  kind text COLLATE "C",
  record_key text COLLATE "C",
  content text NOT NULL,
  PRIMARY KEY (kind, record_key)
) WITH (${VACUUM})`,
    // The condition is always true. It keeps the planner from taking this index for a look-up by key.
    `CREATE INDEX records_by_time ON ${records} (kind, at_ms, record_key) WHERE at_ms >= 0`,
    `CREATE TABLE ${callers} (
  caller text COLLATE "C" PRIMARY KEY,
  last_sequence bigint NOT NULL,
  at_ms bigint NOT NULL
) WITH (fillfactor = 50)`,
    commitFunction(names),
  ];
  return {
    ...names,
    migrations: [first],
    where: `the schema "${namespace}"`,
    findFormat: `SELECT 1 FROM pg_tables WHERE schemaname = '${namespace}' AND tablename = 'format'`,
    async exclusively(run, work) {
      // The lock is the transaction's, so that it works through a pooler.
      await run(
        `${BEGIN}; SELECT pg_advisory_xact_lock(hashtextextended('jobmap migration ${namespace}', 0))`,
      );
      await work();
      await run('COMMIT');
    },
  };
}
