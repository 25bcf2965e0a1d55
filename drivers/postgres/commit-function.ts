import { CONTROL_KIND, PROMOTE_LIMIT } from '../../src/store/store.js';
import { STATUS } from '../sql/rows.js';
import type { Schema } from './schema.js';

type Names = Pick<Schema, 'namespace' | 'jobs' | 'seqs' | 'records' | 'callers' | 'commit' | 'channel'>;

export const NOW = `floor(date_part('epoch', clock_timestamp()) * 1000)::bigint`;

export const INSERTED_COLUMNS =
  'id, seq, place, ranking, at_ms, version, status, queue, hold, lease, name, spec, state, payload';

/**
 * A queue's table swings between empty and huge faster than its statistics follow, and a plan made
 * for the one is ruinous on the other. These leave the planner only the walk of an index.
 */
export const PLANNER_SETTINGS = ['enable_seqscan', 'enable_bitmapscan', 'enable_sort', 'jit'].map(
  (setting) => `${setting} = off`,
);

/** The function that takes a `Request`, and answers with the rows that `replyOf` reads. */
export function commitFunction(names: Names): string {
  const { commit, channel } = names;
  return `CREATE FUNCTION ${commit}(request jsonb)
RETURNS TABLE (outcome text, now_ms bigint, due_ms bigint, source integer, job_id uuid, job_seq bigint,
  job_rank bigint, job_name text, job_spec text, job_state text, job_payload text)
LANGUAGE plpgsql
${[...PLANNER_SETTINGS, 'plan_cache_mode = force_generic_plan'].map((setting) => `SET ${setting}`).join('\n')}
AS $$
DECLARE
  stamp bigint := request->'stamp';
  unmet integer := request->'guarded';
  claim jsonb := request->'claim';
  changed integer;
  ignored text; -- An assignment is quicker than PERFORM.
BEGIN
  outcome := 'committed';
  ${lockControls(names)}
  now_ms := ${NOW};

  IF unmet > 0 OR request ? 'inserts' THEN BEGIN
    IF request ? 'caller' THEN
      ${advanceCaller(names, `request->>'caller', (request->'sequence')::bigint, now_ms`)};
      IF NOT FOUND THEN outcome := 'repeated'; RETURN NEXT; RETURN; END IF;
    END IF;
    IF unmet > 0 THEN
      ${changeRecords(names)}
      ${changeJobs(names)}
      IF unmet > 0 THEN RAISE unique_violation; END IF;
    END IF;
    ${insertJobs(names)}
  EXCEPTION WHEN unique_violation THEN
    outcome := 'conflict'; RETURN NEXT; RETURN;
  END; END IF;

  IF claim IS NOT NULL THEN
    ${claimJobs(names)}
  END IF;
  IF request ? 'notify' THEN
    PERFORM pg_notify('${channel}', queue) FROM jsonb_array_elements_text(request->'notify') AS queue;
  END IF;
  RETURN NEXT;
END $$`;
}

/** Writes the caller's row, with these values, unless its sequence has come before. */
export function advanceCaller({ callers }: Names, values: string): string {
  return `INSERT INTO ${callers} AS c VALUES (${values})
      ON CONFLICT (caller) DO UPDATE SET last_sequence = excluded.last_sequence, at_ms = excluded.at_ms
      WHERE c.last_sequence < excluded.last_sequence`;
}

/**
 * A claim shares a lock on each source's control record, and a write to one holds it alone, so no
 * claim outlasts the record that it checked. Advisory locks cover a record that is absent, and write nothing.
 */
function lockControls({ namespace }: Names): string {
  const key = `hashtextextended('jobmap control ${namespace} ' || (request->'controls'->nth->>0), 0)`;
  return `IF unmet > 0 AND NOT request ? 'joins' THEN
    ignored := set_config('lock_timeout', '4s', true);
  END IF;
  FOR nth IN 0 .. coalesce(jsonb_array_length(request->'controls'), 0) - 1 LOOP
    ignored := CASE WHEN (request->'controls'->nth->1)::boolean THEN pg_advisory_xact_lock(${key})::text
      ELSE pg_advisory_xact_lock_shared(${key})::text END;
  END LOOP;`;
}

/** Runs the statement if the request has the list, and counts the guards that held. */
function guarded(list: string, statement: string): string {
  return `IF request ? '${list}' THEN
        ${statement};
        GET DIAGNOSTICS changed = ROW_COUNT;
        unmet := unmet - changed;
      END IF;`;
}

/** Here and for jobs, a join with no plain equality can only be run as one index look-up for each write. */
function changeRecords({ records }: Names): string {
  const each = (list: string): string =>
    `jsonb_to_recordset(request->'${list}') AS w(kind text, key text, at bigint, value text, version bigint)`;
  const isTarget =
    'r.kind = ANY (ARRAY[w.kind]) AND r.record_key BETWEEN w.key AND w.key AND r.version - w.version = 0';
  return [
    guarded(
      'puts',
      `UPDATE ${records} r SET at_ms = w.at, version = stamp, content = w.value
        FROM ${each('puts')}
        WHERE ${isTarget}`,
    ),
    guarded(
      'drops',
      `DELETE FROM ${records} r USING ${each('drops')}
        WHERE ${isTarget}`,
    ),
    guarded(
      'adds',
      `INSERT INTO ${records} (at_ms, version, kind, record_key, content)
        SELECT w.at, stamp, w.kind, w.key, w.value FROM ${each('adds')}
        ON CONFLICT DO NOTHING`,
    ),
  ].join('\n      ');
}

function changeJobs({ jobs }: Names): string {
  const targets = 'seqs bigint[], version bigint, id text';
  const isTarget = `j.seq = ANY (w.seqs) AND j.version - w.version = 0 AND (w.id = '' OR j.id::text = w.id)`;
  const rank = 'j.ranking + w.shift';
  return [
    guarded(
      'updates',
      `UPDATE ${jobs} j SET status = w.status, hold = w.hold, ranking = ${rank}, at_ms = w.at,
          place = ${placeOf(rank)}, version = stamp, lease = w.lease, state = w.state
        FROM jsonb_to_recordset(request->'updates')
          AS w(${targets}, status smallint, hold text, shift bigint, at bigint, lease text, state text)
        WHERE ${isTarget}`,
    ),
    guarded(
      'deletes',
      `DELETE FROM ${jobs} j USING jsonb_to_recordset(request->'deletes') AS w(${targets})
        WHERE ${isTarget}`,
    ),
  ].join('\n      ');
}

function insertJobs({ jobs, seqs }: Names): string {
  return `IF request ? 'inserts' THEN
      INSERT INTO ${jobs} (${INSERTED_COLUMNS})
      SELECT (job->>0)::uuid, seq, ${placeOf('seq + shift')}, seq + shift, at, 0, status, queue, hold, '', name, spec, state, job->>1
      FROM (
        SELECT nextval('${seqs}') AS seq, run.*, job
        FROM jsonb_to_recordset(request->'inserts')
          AS run(status smallint, shift bigint, at bigint, queue text, name text, hold text, spec text, state text, jobs jsonb),
          jsonb_array_elements(run.jobs) AS job
      ) w;
    END IF;`;
}

/** The place of a job whose `status` and `at` are in `w`. */
export function placeOf(rank: string): string {
  return `CASE WHEN w.status IN (${STATUS.waiting}, ${STATUS.blocked}) THEN ${rank} ELSE w.at END`;
}

/** `ARRAY(SELECT …)` is run once. A plain subquery may be run again for each row, and pass its limit. */
function claimJobs({ jobs, records }: Names): string {
  const line = (status: number): string =>
    `FROM ${jobs} WHERE queue = source_queue AND status = ${status} AND hold = ''`;
  const firstDue = `SELECT place INTO first_due ${line(STATUS.delayed)} ORDER BY place LIMIT 1`;
  return `DECLARE
      room integer := claim->'limit';
      claim_lease text := claim->>'lease';
      payload_limit integer := claim->'payloadLimit';
      source_queue text;
      wanted integer;
      first_due bigint;
    BEGIN
      FOR nth IN 0 .. jsonb_array_length(claim->'sources') - 1 LOOP
        EXIT WHEN room = 0;
        source_queue := claim->'sources'->nth->>'queue';
        wanted := least(room, (claim->'sources'->nth->'limit')::integer);
        IF (claim->'sources'->nth->'controlVersion')::bigint <> coalesce(
          (SELECT version FROM ${records} WHERE kind = '${CONTROL_KIND}' AND record_key = source_queue), 0)
        THEN
          outcome := 'stale';
          EXIT;
        END IF;

        ${firstDue};
        IF first_due <= now_ms THEN
          UPDATE ${jobs} SET status = ${STATUS.waiting}, place = ranking, version = stamp
          WHERE ctid = ANY (ARRAY(SELECT ctid ${line(STATUS.delayed)} AND place <= now_ms
            ORDER BY place, seq LIMIT ${PROMOTE_LIMIT} FOR UPDATE SKIP LOCKED));
          ${firstDue};
        END IF;
        due_ms := least(due_ms, first_due);

        RETURN QUERY
          UPDATE ${jobs} SET status = ${STATUS.reserved}, place = now_ms, at_ms = now_ms, version = stamp, lease = claim_lease
          WHERE ctid = ANY (ARRAY(SELECT ctid ${line(STATUS.waiting)}
            ORDER BY place, seq LIMIT wanted FOR UPDATE SKIP LOCKED))
          RETURNING NULL::text, NULL::bigint, NULL::bigint, nth, id, seq, ranking, name, spec, state,
            CASE WHEN octet_length(payload) <= payload_limit THEN payload END;
        GET DIAGNOSTICS changed = ROW_COUNT;
        room := room - changed;
      END LOOP;
    END;`;
}
