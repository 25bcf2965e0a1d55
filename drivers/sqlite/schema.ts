import type { Migrations } from '../sql/migrations.js';
import type { Tables } from '../sql/sql-store.js';

/** A namespace's tables and index, by their quoted names, and how to make them. */
export interface Schema extends Tables {
  readonly format: string;
  readonly placeIndex: string;
  readonly migrations: Migrations;
}

export function schemaOf(namespace: string): Schema {
  const name = (suffix: string): string => `"${namespace}_${suffix}"`;
  const [jobs, records, format, placeIndex] = [
    name('jobs'),
    name('records'),
    name('format'),
    name('jobs_by_place'),
  ];
  const first = [
    `CREATE TABLE ${format} (version INTEGER PRIMARY KEY)`,
    // The payload comes last, so that reading the other columns never walks its overflow pages.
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
  payload TEXT NOT NULL
)`,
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
  return { jobs, records, format, placeIndex, migrations: [first] };
}
