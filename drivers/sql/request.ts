import type {
  Claim,
  DeleteJob,
  DropRecord,
  InsertJob,
  PutRecord,
  UpdateJob,
  Write,
} from '../../src/store/store.js';
import { STATUS } from './rows.js';

// For each row of a run, MariaDB reads the run again up to each field. So the list of rows comes last,
// and no field is ever left out: an absent one tripled the time of a thousand writes.

/** New jobs that differ only in id and payload. */
interface Inserts extends Pick<InsertJob, 'queue' | 'name' | 'spec' | 'hold' | 'at' | 'state'> {
  readonly status: number;
  readonly shift: number;
  readonly jobs: [id: string, payload: string][];
}

/** Stored jobs of one version. */
interface Targets {
  readonly version: number;
  /** A failover can give a `seq` out again, so a job with no stamp yet is also named by its id. Else empty. */
  readonly id: string;
  readonly seqs: number[];
}

/** Jobs that get the same head. Each rank moves by `shift`. */
interface Updates extends Targets, Pick<UpdateJob, 'hold' | 'at' | 'lease' | 'state'> {
  readonly status: number;
  /** As text, since the distance between two safe integers need not be one. */
  readonly shift: string;
}

/** What a server's commit routine takes, as JSON. Each list is one statement, and is left out when empty. */
export interface Request {
  readonly stamp: number;
  /** The call is part of a transaction that it must neither begin nor end. */
  joins?: true;
  caller?: string;
  sequence?: number;
  notify?: readonly string[];
  claim?: Claim;
  /** How many rows the updates, deletes and record writes change if every guard holds. */
  guarded?: number;
  adds?: PutRecord[];
  puts?: PutRecord[];
  drops?: DropRecord[];
  updates?: Updates[];
  deletes?: Targets[];
  inserts?: Inserts[];
}

/** A character takes at most this many bytes in JSON. */
const MAX_CHAR_BYTES = 6;
/** A write's field names, numbers and id, counted in such characters. */
const FRAME_CHARS = 50;

/** The writes as one request, or as several where one could pass `maxBytes`. A write is never cut. */
export function requestsOf(writes: readonly Write[], stamp: number, maxBytes: number): Request[] {
  let request: Request = { stamp };
  const requests = [request];
  let chars = 0;
  for (const write of writes) {
    const more = FRAME_CHARS + charsOf(write);
    if (chars > 0 && (chars + more) * MAX_CHAR_BYTES > maxBytes) {
      request = { stamp };
      requests.push(request);
      chars = 0;
    }
    chars += more;
    if (write.op === 'insert') addInsert(request, write);
    else addGuarded(request, write);
  }
  for (const each of requests) if (each.guarded) putInLockOrder(each);
  return requests;
}

function charsOf(write: Write): number {
  switch (write.op) {
    case 'insert': {
      const { queue, name, spec, hold, state, payload } = write;
      return queue.length + name.length + spec.length + hold.length + state.length + payload.length;
    }
    case 'update':
      return write.hold.length + write.lease.length + write.state.length;
    case 'delete':
      return 0;
    default:
      return write.kind.length + write.key.length + (write.op === 'put' ? write.value.length : 0);
  }
}

function addInsert(request: Request, write: InsertJob): void {
  const { id, queue, name, spec, hold, at, state, payload, rankOffset: shift } = write;
  const status = STATUS[write.status];
  request.inserts ??= [];
  const run = request.inserts.at(-1);
  const isAlike = run && hasHead(run, write) && run.queue === queue && run.name === name && run.spec === spec;
  if (isAlike && run.shift === shift) run.jobs.push([id, payload]);
  else request.inserts.push({ status, shift, at, queue, name, hold, spec, state, jobs: [[id, payload]] });
}

function addGuarded(request: Request, write: Exclude<Write, InsertJob>): void {
  request.guarded = (request.guarded ?? 0) + 1;
  if (write.op === 'update') addUpdate(request, write);
  else if (write.op === 'delete') addDelete(request, write);
  else if (write.op === 'drop') {
    request.drops ??= [];
    request.drops.push({ op: 'drop', kind: write.kind, key: write.key, version: write.version });
  } else {
    const list = write.version === 0 ? 'adds' : 'puts';
    request[list] ??= [];
    request[list].push(write);
  }
}

function addUpdate(request: Request, write: UpdateJob): void {
  const { job, hold, at, lease, state } = write;
  const { version, seq } = job;
  const shift = write.rank === job.rank ? '0' : String(BigInt(write.rank) - BigInt(job.rank));
  request.updates ??= [];
  const run = request.updates.at(-1);
  if (canJoin(run, version) && hasHead(run, write) && run.lease === lease && run.shift === shift) {
    run.seqs.push(seq);
  } else {
    const [status, id] = [STATUS[write.status], version === 0 ? job.id : ''];
    request.updates.push({ version, id, status, shift, at, hold, lease, state, seqs: [seq] });
  }
}

function addDelete(request: Request, { job: { version, id, seq } }: DeleteJob): void {
  request.deletes ??= [];
  const run = request.deletes.at(-1);
  if (canJoin(run, version)) run.seqs.push(seq);
  else request.deletes.push({ version, id: version === 0 ? id : '', seqs: [seq] });
}

function canJoin<Run extends Targets>(run: Run | undefined, version: number): run is Run {
  return version !== 0 && run?.version === version;
}

function hasHead(run: Inserts | Updates, { status, at, hold, state }: InsertJob | UpdateJob): boolean {
  return run.status === STATUS[status] && run.at === at && run.hold === hold && run.state === state;
}

/** Commits that lock rows in the same order seldom deadlock, which takes PostgreSQL a second to notice. */
function putInLockOrder({ adds, puts, drops, updates, deletes }: Request): void {
  const compare = (a: string, b: string): number => Number(a > b) - Number(a < b);
  for (const records of [adds, puts, drops])
    records?.sort((a, b) => compare(a.kind, b.kind) || compare(a.key, b.key));
  for (const runs of [updates, deletes]) {
    for (const { seqs } of runs ?? []) seqs.sort((a, b) => a - b);
    runs?.sort((a, b) => (a.seqs[0] as number) - (b.seqs[0] as number));
  }
}
