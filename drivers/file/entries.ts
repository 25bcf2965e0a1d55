/** What the lines of journals and snapshots say. Jobs and writes are arrays, to keep the lines short. */
import type { Claim, JobStatus, StoredJob, StoredRecord, Trim } from '../../src/store/store.js';
import type { TableWrite } from '../memory/tables.js';

/** Rises with any change to the entries, or to what the tables make of them. */
export const FORMAT = 1;

// biome-ignore format: compact
type WriteRow =
  | [op: 'insert', id: string, queue: string, name: string, status: JobStatus, at: number, rankOffset: number,
      hold: string, spec: string, state: string, payload: string]
  | [op: 'update', id: string, version: number, status: JobStatus, at: number, rank: number, hold: string,
      lease: string, state: string]
  | [op: 'delete', id: string, version: number]
  | [op: 'put', kind: string, key: string, version: number, at: number, value: string]
  | [op: 'drop', kind: string, key: string, version: number];

// biome-ignore format: compact
type JobRow = [
  id: string, queue: string, name: string, status: JobStatus, at: number, rank: number, hold: string,
  spec: string, state: string, payload: string, lease: string, seq: number, version: number,
];

/** A request to commit. Each reader checks its guards and makes its claim, and all come to the same result. */
export interface CommitEntry {
  readonly op: 'commit';
  readonly now: number;
  readonly stamp: number;
  readonly notify: readonly string[];
  readonly claim: Omit<Claim, 'payloadLimit'> | undefined;
  readonly writes: readonly WriteRow[];
}

/** A snapshot has `begin`, `jobs` and `records`, and a journal `commit` and `trim`. `end` closes both. */
export type Entry =
  | { readonly op: 'begin'; readonly format: number; readonly lastSeq: number }
  | { readonly op: 'jobs'; readonly jobs: readonly JobRow[] }
  | { readonly op: 'records'; readonly records: readonly StoredRecord[] }
  | CommitEntry
  | ({ readonly op: 'trim' } & Trim)
  | { readonly op: 'end'; readonly next: number };

export function rowOfWrite(write: TableWrite): WriteRow {
  switch (write.op) {
    case 'insert': {
      const { id, queue, name, status, at, rankOffset, hold, spec, state, payload } = write;
      return ['insert', id, queue, name, status, at, rankOffset, hold, spec, state, payload];
    }
    case 'update': {
      const { job, status, at, rank, hold, lease, state } = write;
      return ['update', job.id, job.version, status, at, rank, hold, lease, state];
    }
    case 'delete':
      return ['delete', write.job.id, write.job.version];
    case 'put':
      return ['put', write.kind, write.key, write.version, write.at, write.value];
    case 'drop':
      return ['drop', write.kind, write.key, write.version];
  }
}

export function writeOfRow(row: WriteRow): TableWrite {
  switch (row[0]) {
    case 'insert': {
      const [op, id, queue, name, status, at, rankOffset, hold, spec, state, payload] = row;
      return { op, id, queue, name, status, at, rankOffset, hold, spec, state, payload };
    }
    case 'update': {
      const [op, id, version, status, at, rank, hold, lease, state] = row;
      return { op, job: { id, version }, status, at, rank, hold, lease, state };
    }
    case 'delete':
      return { op: 'delete', job: { id: row[1], version: row[2] } };
    case 'put':
      return { op: 'put', kind: row[1], key: row[2], version: row[3], at: row[4], value: row[5] };
    case 'drop':
      return { op: 'drop', kind: row[1], key: row[2], version: row[3] };
  }
}

export function rowOfJob(job: StoredJob): JobRow {
  const { id, queue, name, status, at, rank, hold, spec, state, payload, lease, seq, version } = job;
  return [id, queue, name, status, at, rank, hold, spec, state, payload as string, lease, seq, version];
}

export function jobOfRow(row: JobRow): StoredJob {
  const [id, queue, name, status, at, rank, hold, spec, state, payload, lease, seq, version] = row;
  return { id, seq, queue, name, spec, payload, status, hold, rank, at, lease, state, version };
}
