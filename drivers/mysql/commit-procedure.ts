import { CONTROL_KIND, PROMOTE_LIMIT } from '../../src/store/store.js';
import { STATUS } from '../sql/rows.js';
import type { Schema } from './schema.js';

type Names = Pick<Schema, 'jobs' | 'records' | 'callers' | 'signals' | 'commit'>;

/** From UTC, since a local time is ambiguous when clocks go back. */
export const NOW = `(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(3)) DIV 1000)`;

/** Under REPEATABLE READ, a claim would lock the gaps that new jobs go into. */
export const READ_COMMITTED = 'SET TRANSACTION ISOLATION LEVEL READ COMMITTED';

/** The lists of a `Request`, which are the procedure's last parameters. Apart, each is parsed only once. */
export const LISTS = ['puts', 'drops', 'adds', 'updates', 'deletes', 'inserts', 'notify'] as const;

const NAME = 'VARCHAR(300) CHARACTER SET utf8mb4';
const TEXT = 'LONGTEXT CHARACTER SET utf8mb4';

/** Declares the columns of a `JSON_TABLE` that are fields of the same name. */
function fields(types: Readonly<Record<string, string>>): string {
  return Object.entries(types)
    .map(([field, type]) => `\`${field}\` ${type} PATH '$.${field}'`)
    .join(', ');
}

/** The procedure that takes a `Request`, and answers with the rows that `replyOf` reads. */
export function commitProcedure(names: Names): string {
  const { jobs, callers, signals, commit } = names;
  return `CREATE PROCEDURE ${commit}(
  stamp BIGINT, joins BOOLEAN, caller_name VARBINARY(64), caller_sequence BIGINT, unmet INT,
  sources JSON, room INT, claim_lease VARBINARY(300), payload_limit INT,
  ${LISTS.map((list) => `${list} JSON`).join(', ')})
SQL SECURITY INVOKER
BEGIN
  DECLARE outcome VARBINARY(9) DEFAULT 'committed';
  DECLARE now_ms BIGINT DEFAULT ${NOW};
  DECLARE due_ms BIGINT;
  DECLARE usual_wait INT DEFAULT @@innodb_lock_wait_timeout;

  attempt: BEGIN
    DECLARE EXIT HANDLER FOR 1062 SET outcome = 'conflict';
    DECLARE EXIT HANDLER FOR 1305 SET outcome = 'outside';
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN
      BEGIN
        DECLARE CONTINUE HANDLER FOR 1305 BEGIN END;
        IF joins THEN ROLLBACK TO SAVEPOINT jobmap; ELSE ROLLBACK; END IF;
      END;
      SET innodb_lock_wait_timeout = usual_wait;
      RESIGNAL;
    END;

    IF joins THEN
      -- Outside a transaction the savepoint is gone at once, and going back to it fails with 1305.
      SAVEPOINT jobmap;
      ROLLBACK TO SAVEPOINT jobmap;
    ELSE
      SET innodb_lock_wait_timeout = 4;
      ${READ_COMMITTED};
      START TRANSACTION;
    END IF;
    IF caller_name IS NOT NULL THEN
      INSERT INTO ${callers} VALUES (caller_name, 0, now_ms) ON DUPLICATE KEY UPDATE at_ms = at_ms;
      UPDATE ${callers} SET last_sequence = caller_sequence, at_ms = now_ms
      WHERE caller = caller_name AND last_sequence < caller_sequence;
      IF ROW_COUNT() = 0 THEN SET outcome = 'repeated'; LEAVE attempt; END IF;
    END IF;
    ${changeRecords(names)}
    ${changeJobs(names)}
    IF unmet > 0 THEN SET outcome = 'conflict'; LEAVE attempt; END IF;
    ${insertJobs(names)}
    IF sources IS NOT NULL THEN
      ${claimJobs(names)}
    END IF;
    IF notify IS NOT NULL THEN
      INSERT INTO ${signals} (queue) SELECT queue FROM JSON_TABLE(notify, '$[*]' COLUMNS (queue ${NAME} PATH '$')) w;
    END IF;
  END;

  IF NOT joins THEN
    SET innodb_lock_wait_timeout = usual_wait;
    IF outcome IN ('committed', 'stale') THEN COMMIT; ELSE ROLLBACK; END IF;
  ELSEIF outcome <> 'outside' THEN
    IF outcome NOT IN ('committed', 'stale') THEN ROLLBACK TO SAVEPOINT jobmap; END IF;
    RELEASE SAVEPOINT jobmap;
  END IF;
  IF room IS NOT NULL AND outcome IN ('committed', 'stale') THEN
    SELECT NULL, NULL, NULL, w.nth - 1, j.id, j.seq, j.ranking, j.name, j.spec, j.state,
      IF(octet_length(j.payload) <= payload_limit, j.payload, NULL)
    FROM JSON_TABLE(sources, '$[*]' COLUMNS (nth FOR ORDINALITY, ${fields({ queue: NAME })})) w
    STRAIGHT_JOIN ${jobs} j FORCE INDEX (by_place) ON j.queue = w.queue AND j.status = ${STATUS.reserved}
      AND j.hold = '' AND j.place = now_ms AND j.version = stamp AND j.lease = claim_lease;
  END IF;
  SELECT outcome, now_ms, due_ms;
END`;
}

/** Runs the statement if the request has the list, and counts the guards that held. */
function guarded(list: string, statement: string): string {
  return `IF ${list} IS NOT NULL THEN
      ${statement};
      SET unmet = unmet - ROW_COUNT();
    END IF;`;
}

function changeRecords({ records }: Names): string {
  const each = (list: string, more = {}): string =>
    `JSON_TABLE(${list}, '$[*]' COLUMNS (${fields({ kind: NAME, key: NAME, version: 'BIGINT', ...more })})) w`;
  const content = { at: 'BIGINT', value: TEXT };
  const targets = `STRAIGHT_JOIN ${records} r FORCE INDEX (PRIMARY)
        ON r.kind = w.kind AND r.record_key = w.key AND r.version = w.version`;
  return [
    guarded(
      'puts',
      `UPDATE ${each('puts', content)}
      ${targets}
      SET r.at_ms = w.at, r.version = stamp, r.content = w.value`,
    ),
    guarded(
      'drops',
      `DELETE r FROM ${each('drops')}
      ${targets}`,
    ),
    guarded(
      'adds',
      `INSERT INTO ${records} (kind, record_key, at_ms, version, content)
      SELECT w.kind, w.key, w.at, stamp, w.value FROM ${each('adds', content)}`,
    ),
  ].join('\n    ');
}

function changeJobs({ jobs }: Names): string {
  const each = (list: string, more = {}): string =>
    `JSON_TABLE(${list}, '$[*]' COLUMNS (${fields({ version: 'BIGINT', id: NAME, ...more })},
        NESTED PATH '$.seqs[*]' COLUMNS (seq BIGINT PATH '$'))) w
      STRAIGHT_JOIN ${jobs} j FORCE INDEX (PRIMARY)
        ON j.seq = w.seq AND j.version = w.version AND (w.id = '' OR j.id = w.id)`;
  const head = { status: 'INT', shift: 'VARCHAR(20)', at: 'BIGINT', hold: NAME, lease: NAME, state: TEXT };
  return [
    guarded(
      'updates',
      `UPDATE ${each('updates', head)}
      SET j.status = w.status, j.hold = w.hold, j.ranking = j.ranking + CAST(w.shift AS SIGNED), j.at_ms = w.at,
        j.version = stamp, j.lease = w.lease, j.state = w.state`,
    ),
    guarded('deletes', `DELETE j FROM ${each('deletes')}`),
  ].join('\n    ');
}

/** A row cannot see its own AUTO_INCREMENT value, so `seq` is added to the rank afterwards. A counter row would be a lock for all. */
function insertJobs({ jobs }: Names): string {
  const run = {
    status: 'INT',
    shift: 'BIGINT',
    at: 'BIGINT',
    queue: NAME,
    name: NAME,
    hold: NAME,
    spec: TEXT,
    state: TEXT,
  };
  return `IF inserts IS NOT NULL THEN
      INSERT INTO ${jobs} (id, queue, status, hold, ranking, at_ms, version, lease, name, spec, state, payload)
      SELECT w.id, w.queue, w.status, w.hold, w.shift, w.at, 0, '', w.name, w.spec, w.state, w.payload
      FROM JSON_TABLE(inserts, '$[*]' COLUMNS (${fields(run)},
        NESTED PATH '$.jobs[*]' COLUMNS (id ${NAME} PATH '$[0]', payload ${TEXT} PATH '$[1]'))) w;
      UPDATE JSON_TABLE(inserts, '$[*].jobs[*]' COLUMNS (id ${NAME} PATH '$[0]')) w
      STRAIGHT_JOIN ${jobs} j FORCE INDEX (by_id) ON j.id = w.id
      SET j.ranking = j.ranking + j.seq;
    END IF;`;
}

/**
 * The shared lock on the control record keeps a claim from outlasting the record that it checked.
 * An absent record cannot be locked, so it is looked for again; if it has come, the call fails as a deadlock.
 */
function claimJobs({ jobs, records }: Names): string {
  const line = (status: number): string =>
    `FROM ${jobs} FORCE INDEX (by_place) WHERE queue = source_queue AND status = ${status} AND hold = ''`;
  const first = (rows: string, limit: string | number): string =>
    `(SELECT seq ${rows}
            ORDER BY place, seq LIMIT ${limit} FOR UPDATE SKIP LOCKED) picked
          STRAIGHT_JOIN ${jobs} j FORCE INDEX (PRIMARY) ON j.seq = picked.seq`;
  const readControl = `SELECT COALESCE(MAX(version), 0) INTO control FROM ${records} FORCE INDEX (PRIMARY)
          WHERE kind = '${CONTROL_KIND}' AND record_key = source_queue LOCK IN SHARE MODE`;
  const readFirstDue = `SELECT MIN(place) INTO first_due FROM (SELECT place ${line(STATUS.delayed)} ORDER BY place LIMIT 1) earliest`;
  const source = (field: string): string => `JSON_EXTRACT(sources, CONCAT('$[', nth, '].${field}'))`;
  return `claiming: BEGIN
        DECLARE nth, wanted, taken INT DEFAULT 0;
        DECLARE source_queue VARBINARY(300);
        DECLARE control, first_due BIGINT;
        WHILE nth < JSON_LENGTH(sources) AND room > 0 DO
          SET source_queue = JSON_UNQUOTE(${source('queue')});
          SET wanted = LEAST(room, CAST(${source('limit')} AS SIGNED));
          ${readControl};
          IF control <> CAST(${source('controlVersion')} AS SIGNED) THEN
            SET outcome = 'stale';
            LEAVE claiming;
          END IF;

          ${readFirstDue};
          IF first_due <= now_ms THEN
            UPDATE ${first(`${line(STATUS.delayed)} AND place <= now_ms`, PROMOTE_LIMIT)}
            SET j.status = ${STATUS.waiting}, j.version = stamp;
            ${readFirstDue};
          END IF;
          SET due_ms = COALESCE(LEAST(due_ms, first_due), due_ms, first_due);

          UPDATE ${first(line(STATUS.waiting), 'wanted')}
          SET j.status = ${STATUS.reserved}, j.at_ms = now_ms, j.version = stamp, j.lease = claim_lease;
          SET taken = ROW_COUNT();
          IF taken > 0 AND control = 0 THEN
            ${readControl};
            IF control <> 0 THEN
              SIGNAL SQLSTATE '40001' SET MYSQL_ERRNO = 1213, MESSAGE_TEXT = 'The queue changed during a claim';
            END IF;
          END IF;
          SET room = room - taken, nth = nth + 1;
        END WHILE;
      END;`;
}
