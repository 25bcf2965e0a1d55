import type { Line } from '../../src/store/store.js';
import { type Dial, SessionPresence } from '../sql/presence.js';
import { STATUS } from '../sql/rows.js';
import { ServerStore } from '../sql/server-store.js';
import { type Answer, DEADLINE_MS, type Run, type Sessions } from '../sql/sessions.js';
import { HEAD_COLUMNS, type Sql } from '../sql/sql-store.js';
import { READ_COMMITTED } from './commit-procedure.js';
import { dialectOf, type Server } from './dialect.js';
import { isDenied } from './errors.js';
import { namedLocks } from './named-locks.js';
import type { Schema } from './schema.js';
import { type Signals, watchSignals } from './watch.js';

/** The oldest transaction, once it is five minutes old and many later ones wait to be purged. */
const OLD_SNAPSHOT = `SELECT trx_mysql_thread_id, TIMESTAMPDIFF(MINUTE, trx_started, NOW()) FROM information_schema.innodb_trx
  WHERE trx_started < NOW() - INTERVAL 5 MINUTE
    AND (SELECT count FROM information_schema.innodb_metrics WHERE name = 'trx_rseg_history_len') > 1000
  ORDER BY trx_started LIMIT 1`;

/** A store in tables of a MySQL or MariaDB database. */
export class MysqlStore extends ServerStore {
  readonly #signals: Signals;
  readonly #watches = new Set<() => void>();

  constructor(sessions: Sessions, dial: Dial, schema: Schema, server: Server) {
    super(dialectOf(schema, server), sessions, new SessionPresence(dial, namedLocks(), sessions));
    const { signals } = schema;
    const summary = `SELECT queue, COUNT(*), MIN(id), MAX(id) FROM ${signals} GROUP BY queue`;
    const below = `SELECT id FROM ${signals} WHERE id < ? ORDER BY id LIMIT 5000`;
    this.#signals = {
      summarize: async () => (await sessions.useWithin(DEADLINE_MS, (run) => run(summary))).rows,
      clearBelow: (id) => this.execute({ text: deleteFound(signals, 'id', below), values: [id] }),
    };
  }

  watch(listener: (queue?: string) => void): () => void {
    const stop = watchSignals(this.#signals, listener);
    this.#watches.add(stop);
    return () => {
      this.#watches.delete(stop);
      stop();
    };
  }

  async diagnose(): Promise<string[]> {
    const { rows } = await this.sessions.use((run) =>
      // Only a user with the PROCESS privilege sees transactions.
      run(OLD_SNAPSHOT).catch((error: unknown) => (isDenied(error) ? { rows: [] } : Promise.reject(error))),
    );
    return rows.map(
      ([connection, minutes]) =>
        `The old snapshot of connection ${connection}, open for ${minutes} minutes, keeps dead rows from being purged, which slows every claim. End its transaction.`,
    );
  }

  override close(): Promise<void> {
    for (const stop of this.#watches) stop();
    return super.close();
  }

  protected async query(run: Run, text: string, isWrite: boolean): Promise<Answer> {
    if (isWrite) await run(READ_COMMITTED);
    return run(text);
  }

  /** MariaDB has no LATERAL. */
  protected firstOfEach(queue: string, lines: readonly Line[]): Sql {
    const first = `(SELECT ${HEAD_COLUMNS} FROM ${this.jobsBy('place')}
      WHERE queue = ? AND status = ${STATUS.blocked} AND hold = ? ORDER BY place, seq LIMIT ?)`;
    return {
      text: lines.map(() => first).join(' UNION ALL '),
      values: lines.flatMap(({ hold, limit }) => [queue, hold, limit]),
    };
  }

  /** Spelled out, because a comparison of rows is not turned into a range of the index. */
  protected override past(columns: readonly string[], sign: '<' | '>', values: readonly unknown[]): Sql {
    const ways = columns.map((column, depth) =>
      [...columns.slice(0, depth).map((equal) => `${equal} = ?`), `${column} ${sign} ?`].join(' AND '),
    );
    return {
      text: `(${ways.join(' OR ')})`,
      values: columns.flatMap((_, depth) => values.slice(0, depth + 1)),
    };
  }

  protected override jobsBy(order: 'seq' | 'place'): string {
    return `${this.tables.jobs} FORCE INDEX (${order === 'seq' ? 'PRIMARY' : 'by_place'})`;
  }

  protected override deleteAmong({ text, values }: Sql): Sql {
    return { text: deleteFound(this.tables.jobs, 'seq', text), values };
  }
}

/** Deletes the rows whose primary key a query gives, but for those that others have locked. */
function deleteFound(table: string, key: string, query: string): string {
  return `DELETE doomed FROM (${query} FOR UPDATE SKIP LOCKED) picked
    STRAIGHT_JOIN ${table} doomed FORCE INDEX (PRIMARY) ON doomed.${key} = picked.${key}`;
}
