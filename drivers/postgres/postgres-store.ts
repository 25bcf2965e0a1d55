import type { Line } from '../../src/store/store.js';
import { SessionPresence } from '../sql/presence.js';
import { STATUS } from '../sql/rows.js';
import { ServerStore } from '../sql/server-store.js';
import type { Answer, Run, Sessions } from '../sql/sessions.js';
import { HEAD_COLUMNS, type Sql } from '../sql/sql-store.js';
import { PLANNER_SETTINGS } from './commit-function.js';
import { type ClientMaker, dialOf } from './connections.js';
import { diagnoseVacuum } from './diagnose.js';
import { advisoryLocks, dialectOf } from './dialect.js';
import type { Schema } from './schema.js';

type Listener = (queue?: string) => void;

/** Statements sent as one text are one transaction, so these settings end with the query that follows. */
const PINNED = PLANNER_SETTINGS.map((setting) => `SET LOCAL ${setting}; `).join('');

/** A store in a schema of a PostgreSQL database. */
export class PostgresStore extends ServerStore {
  readonly #schema: Schema;
  readonly #listeners: Set<Listener>;

  /** `direct` makes the connection that holds presence and hears hints. */
  constructor(sessions: Sessions, direct: ClientMaker, schema: Schema, database: string) {
    const listeners = new Set<Listener>();
    const dial = dialOf(direct, schema.channel, (queue) => {
      for (const listener of listeners) listener(queue);
    });
    super(dialectOf(schema, database), sessions, new SessionPresence(dial, advisoryLocks, sessions));
    this.#schema = schema;
    this.#listeners = listeners;
  }

  /** Hints come while a presence is held. Each heartbeat checks that connection, and opens it again if it was lost. */
  watch(listener: Listener): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  diagnose(): Promise<string[]> {
    return diagnoseVacuum(this.sessions.run, this.#schema);
  }

  protected query(run: Run, text: string): Promise<Answer> {
    return run(PINNED + text);
  }

  protected firstOfEach(queue: string, lines: readonly Line[]): Sql {
    const text = `SELECT job.* FROM json_to_recordset(?) AS line(hold text, "limit" integer), LATERAL (
      SELECT ${HEAD_COLUMNS} FROM ${this.tables.jobs}
      WHERE queue = ? AND status = ${STATUS.blocked} AND hold = line.hold ORDER BY place, seq LIMIT line."limit") job`;
    return { text, values: [JSON.stringify(lines, ['hold', 'limit']), queue] };
  }

  protected override past(columns: readonly string[], sign: '<' | '>', values: readonly unknown[]): Sql {
    const { text } = super.past(columns, sign, values);
    // The index of records by time is open only to queries that state its condition.
    return { text: columns[0] === 'at_ms' ? `at_ms >= 0 AND ${text}` : text, values };
  }

  protected override deleteAmong({ text, values }: Sql): Sql {
    return {
      text: `DELETE FROM ${this.tables.jobs} WHERE seq = ANY (ARRAY(${text} FOR UPDATE SKIP LOCKED))`,
      values,
    };
  }
}
