import type { Call } from '../sql/dialect.js';
import type { Request } from '../sql/request.js';
import type { Run } from '../sql/sessions.js';
import { advanceCaller, INSERTED_COLUMNS, NOW, placeOf } from './commit-function.js';
import { isDuplicate } from './errors.js';
import type { Schema } from './schema.js';

/**
 * A commit of one new job as a single statement, which takes a quarter less time than the function.
 * It gives nothing for any other request.
 */
export function loneAddOf(schema: Schema): (run: Run, request: Request) => ReturnType<Call> | undefined {
  const { jobs, seqs, channel } = schema;
  const text = `WITH w AS (
      ${advanceCaller(schema, `$1, $2, ${NOW}`)}
      RETURNING c.at_ms AS now_ms, nextval('${seqs}') AS seq, $3::smallint AS status, $4::bigint AS at
    ), added AS (
      INSERT INTO ${jobs} (${INSERTED_COLUMNS})
      SELECT $6, seq, ${placeOf('seq + $5')}, seq + $5, at, 0, status, $7, $8, '', $9, $10, $11, $12 FROM w
    )
    SELECT 'committed', now_ms, CASE WHEN $13 <> '' THEN pg_notify('${channel}', $13) END FROM w`;

  return (run, { caller, sequence, inserts, guarded, claim, joins, notify = [] }) => {
    if (!caller || guarded || claim || joins || notify.length > 1) return undefined;
    const [only, other] = inserts ?? [];
    if (!only || other || only.jobs.length > 1) return undefined;
    const { status, at, shift, queue, hold, name, spec, state } = only;
    const [id, payload] = only.jobs[0] as [string, string];
    const values = [
      caller,
      sequence,
      status,
      at,
      shift,
      id,
      queue,
      hold,
      name,
      spec,
      state,
      payload,
      notify[0] ?? '',
    ];
    return run(text, values.map(String)).then(
      ({ rows }) => (rows.length > 0 ? rows : [['repeated']]),
      (error: unknown) => (isDuplicate(error) ? [['conflict']] : Promise.reject(error)),
    );
  };
}
