import type { Migrations } from '../sql/migrations.js';
import type { Tables } from '../sql/sql-store.js';

/** A namespace's tables and index, by their quoted names, and how to make them. */
export interface Schema extends Tables {
  readonly format: string;
  readonly payloads: string;
  readonly placeIndex: string;
  /** A job's payload, wherever it is, or NULL if it is longer than the `?`. */
  readonly payloadWithin: string;
  readonly migrations: Migrations;
}

export function schemaOf(namespace: string): Schema {
  const name = (suffix: string): string => `"${namespace}_${suffix}"`;
  const [jobs, payloads, records, format, placeIndex] = [
    name('jobs'),
    name('payloads'),
    name('records'),
    name('format'),
    name('jobs_by_place'),
  ];
  const first = [
    `CREATE TABLE ${format} (version INTEGER PRIMARY KEY)`,
    // An update rewrites the whole row, so a large payload is NULL here, and has a row of its own.
    `CREATE TABLE ${jobs} (
  seq INTEGER PRIMARY KEY,
  id TEXT NOT NULL UNIQUE,
  queue TEXT NOT NULL,
  status INTEGER NOT NULL,
  hold TEXT NOT NULL,
  place INTEGER NOT NULL,
  ranking INTEGER NOT NULL,
  at_ms INTEGER NOT NULL,
  version INTEGER NOT NULL,
  lease TEXT NOT NULL,
  name TEXT NOT NULL,
  spec TEXT NOT NULL,
  state TEXT NOT NULL,
  payload TEXT
)`,
    `CREATE TABLE ${payloads} (job INTEGER PRIMARY KEY, content TEXT NOT NULL)`,
    `CREATE TRIGGER ${name('jobs_drop_payload')} AFTER DELETE ON ${jobs} WHEN old.payload IS NULL
BEGIN DELETE FROM ${payloads} WHERE job = old.seq; END`,
    `CREATE INDEX ${placeIndex} ON ${jobs} (queue, status, hold, place)`,
    `CREATE TABLE ${records} (
  kind TEXT NOT NULL,
  record_key TEXT NOT NULL,
  at_ms INTEGER NOT NULL,
  version INTEGER NOT NULL,
  content TEXT NOT NULL,
  PRIMARY KEY (kind, record_key)
)`,
    `CREATE INDEX ${name('records_by_time')} ON ${records} (kind, at_ms, record_key)`,
  ];
  const either = (of: (column: string) => string): string =>
    `coalesce(${of('payload')}, (SELECT ${of('content')} FROM ${payloads} WHERE job = seq))`;
  const payloadWithin = `iif(${either((column) => `octet_length(${column})`)} <= ?, ${either((column) => column)}, NULL)`;
  return { jobs, payloads, records, format, placeIndex, payloadWithin, migrations: [first] };
}
