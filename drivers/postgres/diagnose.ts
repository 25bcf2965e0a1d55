import type { Run } from '../sql/sessions.js';
import type { Schema } from './schema.js';

/** From about here, dead rows slow claims noticeably. */
const MANY_DEAD_ROWS = 100_000;

/** The start of another user's transaction is hidden, so age is also counted in transactions. */
const OLDEST_HOLDER = `SELECT holder FROM (
    SELECT format('the session with pid %s. End its transaction', pid), greatest(age(backend_xmin), age(backend_xid)), xact_start
    FROM pg_stat_activity
    WHERE (datname = current_database() OR datname IS NULL) AND backend_type IS DISTINCT FROM 'autovacuum worker'
    UNION ALL
    SELECT format('the replication slot %s. Let its replica catch up, or drop it', slot_name), age(xmin), NULL
    FROM pg_replication_slots
    UNION ALL
    SELECT format('the prepared transaction %L. Commit it or roll it back', gid), age(transaction), prepared
    FROM pg_prepared_xacts WHERE database = current_database()
  ) AS holders (holder, age, since)
  WHERE age > 100000 OR (age > 0 AND since < now() - interval '1 minute')
  ORDER BY age DESC LIMIT 1`;

/** Names what keeps vacuum from removing the dead rows of the jobs table, once there are many. */
export async function diagnoseVacuum(run: Run, { jobs }: Schema): Promise<string[]> {
  const state = `SELECT pg_stat_get_dead_tuples('${jobs}'::regclass), current_setting('autovacuum')`;
  const [deadRows, autovacuum] = (await run(state)).rows[0] ?? [];
  if (Number(deadRows) < MANY_DEAD_ROWS) return [];
  const harm = `${deadRows} dead rows in ${jobs} slow every claim`;
  const { rows } = await run(OLDEST_HOLDER);
  const problems = rows.map(
    ([holder]) => `${harm}, and vacuum is held back by the old snapshot of ${holder}.`,
  );
  if (autovacuum === 'off') problems.push(`${harm}, and autovacuum is off. Turn it on.`);
  return problems;
}
