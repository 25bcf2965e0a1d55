import { JOB_STATUSES, type JobStatus, type StoredJob, type StoredRecord } from '../../src/store/store.js';

/** A row as an array. Drivers may give large integers as text, and binary columns as bytes. */
export type Row = readonly unknown[];

/** The number that stands for each status in the `status` column. */
export const STATUS = Object.fromEntries(JOB_STATUSES.map((status, code) => [status, code])) as Readonly<
  Record<JobStatus, number>
>;

/** The columns that {@link jobOf} reads, but for the payload, which follows them. */
export const JOB_COLUMNS = 'id, seq, queue, name, spec, status, hold, ranking, at_ms, lease, state, version';

/** The columns that {@link recordOf} reads. */
export const RECORD_COLUMNS = 'kind, record_key, at_ms, content, version';

export function jobOf(row: Row): StoredJob {
  return {
    id: String(row[0]),
    seq: Number(row[1]),
    queue: String(row[2]),
    name: String(row[3]),
    spec: String(row[4]),
    payload: row[12] === null ? undefined : String(row[12]),
    status: JOB_STATUSES[Number(row[5])] as JobStatus,
    hold: String(row[6]),
    rank: Number(row[7]),
    at: Number(row[8]),
    lease: String(row[9]),
    state: String(row[10]),
    version: Number(row[11]),
  };
}

export function recordOf(row: Row): StoredRecord {
  return {
    kind: String(row[0]),
    key: String(row[1]),
    at: Number(row[2]),
    value: String(row[3]),
    version: Number(row[4]),
  };
}
