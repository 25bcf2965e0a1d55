import type { ClaimSource, Commit, CommitReply, StoredJob } from '../../src/store/store.js';
import type { Row } from './rows.js';

/** How a call of the commit routine ended. `stale` is a commit whose claim stopped at a control record. */
export type Outcome = 'committed' | 'stale' | 'conflict' | 'repeated' | 'outside';

/** The routine's last row is its outcome, the time, and when the next delayed job is due. */
export function outcomeOf(rows: readonly Row[]): Outcome {
  return String(rows.at(-1)?.[0]) as Outcome;
}

export function hasLanded(rows: readonly Row[]): boolean {
  return ['committed', 'stale'].includes(outcomeOf(rows));
}

/** Reads the routine's rows. All but the last are claimed jobs, in any order. */
export function replyOf(rows: readonly Row[], { claim, stamp }: Commit): CommitReply {
  const outcome = outcomeOf(rows);
  if (outcome === 'conflict' || outcome === 'repeated') return { kind: outcome };
  const [, time, due] = rows.at(-1) as Row;
  const now = Number(time);
  if (!claim) return { kind: 'committed', now };

  const bySource = claim.sources.map((): StoredJob[] => []);
  for (let index = 0; index < rows.length - 1; index++) {
    const row = rows[index] as Row;
    const source = Number(row[3]);
    bySource[source]?.push({
      id: String(row[4]),
      seq: Number(row[5]),
      queue: (claim.sources[source] as ClaimSource).queue,
      name: String(row[7]),
      spec: String(row[8]),
      payload: row[10] === null ? undefined : String(row[10]),
      status: 'reserved',
      hold: '',
      rank: Number(row[6]),
      at: now,
      lease: claim.lease,
      state: String(row[9]),
      version: stamp,
    });
  }
  for (const jobs of bySource) jobs.sort((a, b) => a.rank - b.rank || a.seq - b.seq);
  const jobs = ([] as StoredJob[]).concat(...bySource);
  const nextDueAt = due === null ? undefined : Number(due);
  return { kind: 'committed', now, claimed: { jobs, stale: outcome === 'stale', nextDueAt } };
}
