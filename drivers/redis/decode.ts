import {
  type CommitReply,
  JOB_STATUSES,
  type JobStatus,
  type StoredJob,
  type StoredRecord,
} from '../../src/store/store.js';
import { ID_LENGTH } from './layout.js';

/** The head and bodies of each run; then the id of each large payload, and it or `null` if too long. */
export type RunsReply = readonly [runs: readonly Buffer[], large: readonly (Buffer | null)[]];

export type RecordsReply = readonly [keys: readonly string[], texts: readonly (string | null)[]];

export type CommitScriptReply = readonly [
  kind: Buffer,
  now: number,
  claimed?: readonly [RunsReply, stale: number, dueAt: number | null],
];

/** Where the fields of a head start. `HEAD` in `lua/runs.ts` writes them. */
const HEAD = { seq: 1, count: 7, status: 8, rank: 9, at: 17, version: 25, texts: 31 } as const;

export function decodeCommit(reply: CommitScriptReply, payloadLimit: number): CommitReply {
  const kind = reply[0].toString() as CommitReply['kind'];
  if (kind !== 'committed') return { kind };
  const [, now, claimed] = reply;
  if (!claimed) return { kind, now };
  const [runs, stale, dueAt] = claimed;
  const jobs = decodeJobs(runs, payloadLimit);
  return { kind, now, claimed: { jobs, stale: stale === 1, nextDueAt: dueAt ?? undefined } };
}

/** With `descending`, the jobs of each run are turned round. */
export function decodeJobs([runs, large]: RunsReply, payloadLimit: number, descending = false): StoredJob[] {
  const payloads = new Map<unknown, string | undefined>();
  for (let index = 0; index < large.length; index += 2)
    payloads.set(large[index]?.toString(), large[index + 1]?.toString());
  const payloadOf = (id: string, inline: string): string | undefined => {
    if (inline === '' && payloads.has(id)) return payloads.get(id);
    return inline.length > payloadLimit ? undefined : inline;
  };
  const jobs: StoredJob[] = [];
  for (let index = 0; index < runs.length; index += 2) {
    const run = decodeRun(runs[index] as Buffer, (runs[index + 1] as Buffer).toString(), payloadOf);
    for (const job of descending ? run.reverse() : run) jobs.push(job);
  }
  return jobs;
}

function readInt64(bytes: Buffer, start: number): number {
  return bytes.readInt32BE(start) * 2 ** 32 + bytes.readUInt32BE(start + 4);
}

function decodeRun(
  head: Buffer,
  bodies: string,
  payloadOf: (id: string, inline: string) => string | undefined,
): StoredJob[] {
  const seq = head.readUIntBE(HEAD.seq, 6);
  const count = head[HEAD.count] as number;
  const status = JOB_STATUSES[head[HEAD.status] as number] as JobStatus;
  const rank = readInt64(head, HEAD.rank);
  const at = readInt64(head, HEAD.at);
  const version = head.readUIntBE(HEAD.version, 6);
  const texts = head.toString('utf8', HEAD.texts).split('\0');
  const [queue, hold, lease, firstState] = texts as [string, string, string, string];
  const hasOwnStates = texts.length > 4;
  const jobs: StoredJob[] = [];
  for (let index = 0, rowStart = count * ID_LENGTH; index < count; index++) {
    const id = bodies.slice(index * ID_LENGTH, (index + 1) * ID_LENGTH);
    const atEnd = bodies.indexOf('\n', rowStart);
    const nameEnd = bodies.indexOf('\n', atEnd + 1);
    const specStart = bodies.indexOf('\n', nameEnd + 1) + 1;
    const specEnd = specStart + Number(bodies.slice(nameEnd + 1, specStart - 1));
    const rowEnd = bodies.indexOf('\0', specEnd);
    jobs.push({
      id,
      seq: seq + index,
      queue,
      name: bodies.slice(atEnd + 1, nameEnd),
      spec: bodies.slice(specStart, specEnd),
      payload: payloadOf(id, bodies.slice(specEnd, rowEnd)),
      status,
      hold,
      rank: rank + index,
      at: version === 0 ? Number(bodies.slice(rowStart, atEnd)) : at,
      lease,
      state: hasOwnStates ? (texts[3 + index] as string) : firstState,
      version,
    });
    rowStart = rowEnd + 1;
  }
  return jobs;
}

export function decodeRecords(kind: string, [keys, texts]: RecordsReply): StoredRecord[] {
  return keys.flatMap((key, index) => {
    const text = texts[index];
    if (!text) return [];
    const [version = '', at = ''] = text.split(' ', 2);
    const value = text.slice(version.length + at.length + 2);
    return { kind, key, at: Number(at), value, version: Number(version) };
  });
}
