import {
  type Claim,
  type Claimed,
  CONTROL_KIND,
  PROMOTE_LIMIT,
  type StoredJob,
} from '../../src/store/store.js';
import { STATUS } from '../sql/rows.js';
import { sqlLimit } from '../sql/sql-store.js';
import type { Schema } from './schema.js';
import type { Statements } from './statements.js';

type WaitingRow = [
  seq: number,
  id: string,
  name: string,
  spec: string,
  state: string,
  rank: number,
  payload: string | null,
];

/** Makes claims. The function it gives must run inside a write transaction. */
export function claimsOn(
  statements: Statements,
  { jobs, records, placeIndex, payloadWithin }: Schema,
): (claim: Claim, stamp: number, now: number) => Claimed {
  const byPlace = `${jobs} INDEXED BY ${placeIndex}`;
  const waiting = `queue = ? AND status = ${STATUS.waiting} AND hold = ''`;
  const delayed = `queue = ? AND status = ${STATUS.delayed} AND hold = ''`;
  const control = `SELECT version FROM ${records} WHERE kind = '${CONTROL_KIND}' AND record_key = ?`;
  const firstDue = `SELECT min(place) FROM ${byPlace} WHERE ${delayed}`;
  const promote = `UPDATE OR FAIL ${jobs} SET status = ${STATUS.waiting}, place = ranking, version = ?
    WHERE seq IN (SELECT seq FROM ${byPlace} WHERE ${delayed} AND place <= ? ORDER BY place, seq LIMIT ${PROMOTE_LIMIT})`;
  const read = `SELECT seq, id, name, spec, state, place, ${payloadWithin}
    FROM ${byPlace} WHERE ${waiting} ORDER BY place, seq LIMIT ? + 0`;
  const reserve = `UPDATE OR FAIL ${byPlace} SET status = ${STATUS.reserved}, place = ?, at_ms = ?, version = ?, lease = ?
    WHERE ${waiting} AND (place, seq) <= (?, ?)`;

  return ({ sources, limit, lease, payloadLimit }, stamp, now) => {
    const taken: StoredJob[] = [];
    let nextDueAt: number | undefined;
    for (const { queue, controlVersion, limit: most } of sources) {
      if (taken.length === limit) break;
      if ((statements.value(control, queue) ?? 0) !== controlVersion)
        return { jobs: taken, stale: true, nextDueAt };
      let dueAt = statements.value<number>(firstDue, queue);
      if (dueAt !== undefined && dueAt <= now) {
        statements.of(promote).run(stamp, queue, now);
        dueAt = statements.value<number>(firstDue, queue);
      }
      if (dueAt !== undefined) nextDueAt = Math.min(dueAt, nextDueAt ?? dueAt);

      const count = Math.min(most, limit - taken.length);
      const rows = statements.of(read).all(sqlLimit(payloadLimit), queue, count) as WaitingRow[];
      const last = rows.at(-1);
      if (last) statements.of(reserve).run(now, now, stamp, lease, queue, last[5], last[0]);
      for (const row of rows) {
        taken.push({
          id: row[1],
          seq: row[0],
          queue,
          name: row[2],
          spec: row[3],
          payload: row[6] ?? undefined,
          status: 'reserved',
          hold: '',
          rank: row[5],
          at: now,
          lease,
          state: row[4],
          version: stamp,
        });
      }
    }
    return { jobs: taken, stale: false, nextDueAt };
  };
}
