import {
  type Claim,
  CONTROL_KIND,
  cursorOf,
  GROUP_HOLD,
  type JobCounts,
  type JobCursor,
  type JobScan,
  noJobs,
  type RecordScan,
  type StoredJob,
  type StoredRecord,
  type Trim,
  type Write,
} from '../store/store.js';

/** The Store contract, said as plainly as it can be: two lists, sorted whenever they are read. */
export class Model {
  jobs: StoredJob[] = [];
  records: StoredRecord[] = [];

  holds(write: Write): boolean {
    if (write.op === 'insert') return !this.jobs.some(({ id }) => id === write.id);
    if (write.op === 'put' || write.op === 'drop')
      return (this.record(write.kind, write.key)?.version ?? 0) === write.version;
    return this.jobs.some(({ id, version }) => id === write.job.id && version === write.job.version);
  }

  /** `seqOf` gives the `seq` that the store chose for a new job. */
  apply(write: Write, version: number, seqOf: (id: string) => number): void {
    if (write.op === 'insert') {
      const { op, rankOffset, ...job } = write;
      this.jobs.push({ ...job, seq: seqOf(job.id), rank: seqOf(job.id) + rankOffset, lease: '', version: 0 });
    } else if (write.op === 'update') {
      const { op, job, ...head } = write;
      this.#change(job, { ...head, version });
    } else if (write.op === 'delete') {
      this.jobs = this.jobs.filter(({ id }) => id !== write.job.id);
    } else {
      const old = this.record(write.kind, write.key);
      this.records = this.records.filter((record) => record !== old);
      if (write.op === 'put')
        this.records.push({ kind: write.kind, key: write.key, at: write.at, value: write.value, version });
    }
  }

  claim({ sources, limit, lease }: Claim, version: number, now: number): { ids: string[]; stale: boolean } {
    const ids: string[] = [];
    for (const { queue, controlVersion, limit: most } of sources) {
      if (ids.length === limit) break;
      if ((this.record(CONTROL_KIND, queue)?.version ?? 0) !== controlVersion) return { ids, stale: true };
      for (const job of this.line({ queue, status: 'delayed' }))
        if (job.at <= now) this.#change(job, { status: 'waiting', version });
      for (const job of this.line({ queue, status: 'waiting' }).slice(
        0,
        Math.min(most, limit - ids.length),
      )) {
        this.#change(job, { status: 'reserved', lease, at: now, version });
        ids.push(job.id);
      }
    }
    return { ids, stale: false };
  }

  line({
    queue,
    status,
    after,
    descending,
  }: Pick<JobScan, 'queue' | 'status'> & Partial<JobScan>): StoredJob[] {
    const order = (a: JobCursor, b: JobCursor): number =>
      (descending ? -1 : 1) *
      ((status ? compareText(a.hold, b.hold) || a.place - b.place : 0) || a.seq - b.seq);
    return this.jobs
      .filter(
        (job) =>
          job.queue === queue &&
          (!status || job.status === status) &&
          (!after || order(cursorOf(job), after) > 0),
      )
      .sort((a, b) => order(cursorOf(a), cursorOf(b)));
  }

  count(queue: string, now: number): JobCounts {
    const counts = noJobs();
    for (const job of this.line({ queue })) {
      counts[job.status]++;
      if (job.status === 'delayed' && job.at <= now) counts.due++;
      if (job.hold.startsWith(GROUP_HOLD)) counts.grouped++;
    }
    return counts;
  }

  trim({ queue, status, before, keep, limit }: Trim): number {
    const oldestFirst = this.line({ queue, status, descending: true }).slice(keep).reverse();
    const doomed = oldestFirst.filter(({ at }) => at < before).slice(0, limit);
    this.jobs = this.jobs.filter((job) => !doomed.includes(job));
    return doomed.length;
  }

  record(kind: string, key: string): StoredRecord | undefined {
    return this.records.find((record) => record.kind === kind && record.key === key);
  }

  scanRecords({ kind, after, limit }: RecordScan): StoredRecord[] {
    const order = (a: StoredRecord, b: NonNullable<typeof after>): number =>
      a.at - b.at || compareText(a.key, b.key);
    return this.records
      .filter((record) => record.kind === kind && (!after || order(record, after) > 0))
      .sort(order)
      .slice(0, limit);
  }

  #change(target: StoredJob, fields: Partial<StoredJob>): void {
    this.jobs = this.jobs.map((job) => (job.id === target.id ? { ...job, ...fields } : job));
  }
}

function compareText(a: string, b: string): number {
  return Number(a > b) - Number(a < b);
}
