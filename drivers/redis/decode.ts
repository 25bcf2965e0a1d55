import {
  type CommitReply,
  JOB_STATUSES,
  type JobStatus,
  type StoredJob,
  type StoredRecord,
} from '../../src/store/store.js';
import { ID_LENGTH } from './layout.js';

/** The head, states and bodies of each run; then the id of each large payload, and it or `null` if too long. */
export type RunsReply = readonly [texts: readonly string[], large: readonly (string | null)[]];

export type RecordsReply = readonly [keys: readonly string[], texts: readonly (string | null)[]];

export type CommitScriptReply =
  | readonly ['repeated' | 'conflict']
  | readonly ['committed', now: number, claimed?: readonly [RunsReply, stale: number, dueAt: number | null]];

export function decodeCommit(reply: CommitScriptReply, payloadLimit: number): CommitReply {
  if (reply[0] !== 'committed') return { kind: reply[0] };
  const [kind, now, claimed] = reply;
  if (!claimed) return { kind, now };
  const [runs, stale, dueAt] = claimed;
  const jobs = decodeJobs(runs, payloadLimit);
  return { kind, now, claimed: { jobs, stale: stale === 1, nextDueAt: dueAt ?? undefined } };
}

/** With `descending`, the jobs of each run are turned round. */
export function decodeJobs([texts, large]: RunsReply, payloadLimit: number, descending = false): StoredJob[] {
  const payloads = new Map<unknown, string | undefined>();
  for (let index = 0; index < large.length; index += 2)
    payloads.set(large[index], large[index + 1] ?? undefined);
  const jobs: StoredJob[] = [];
  for (let index = 0; index < texts.length; index += 3) {
    const [head, states, bodies] = texts.slice(index, index + 3) as [string, string, string];
    const run = decodeRun(head, states, bodies, (id, inline) => {
      if (inline === '' && payloads.has(id)) return payloads.get(id);
      return inline.length > payloadLimit ? undefined : inline;
    });
    jobs.push(...(descending ? run.reverse() : run));
  }
  return jobs;
}

function decodeRun(
  head: string,
  states: string,
  bodies: string,
  payloadOf: (id: string, inline: string) => string | undefined,
): StoredJob[] {
  const fields = head.split('\n');
  const [seq = 0, count = 0, statusNumber = 0, rank = 0, at = 0, version = 0] = fields
    .slice(0, 6)
    .map(Number);
  const [queue = '', hold = '', lease = ''] = fields.slice(6);
  const status = JOB_STATUSES[statusNumber] as JobStatus;
  const ownStates = states.endsWith('\0') ? states.split('\0') : undefined;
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
      state: ownStates?.[index] ?? states,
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
