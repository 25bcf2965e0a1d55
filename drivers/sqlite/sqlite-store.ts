import { OptionError } from '../../src/errors.js';
import type {
  Changes,
  Commit,
  CommitReply,
  Found,
  Line,
  Lookup,
  Store,
  StoredJob,
  StoreTraits,
} from '../../src/store/store.js';
import { jobOf, RECORD_COLUMNS, type Row, recordOf, STATUS } from '../sql/rows.js';
import { HEAD_COLUMNS, type Sql, SqlStore } from '../sql/sql-store.js';
import { claimsOn } from './claim.js';
import type { Connection } from './connection.js';
import { isDatabase, type SqliteConstructor, type SqliteDatabase } from './database.js';
import { storeError } from './errors.js';
import { LockPresence } from './presence.js';
import type { Schema } from './schema.js';
import { Statements } from './statements.js';
import { watchChanges } from './watch.js';
import { Writer } from './writer.js';

const SLOW_LOCK_MS = 2000;

/** The user's connection, while it has a transaction open. */
interface Transaction {
  readonly database: SqliteDatabase;
  readonly statements: Statements;
  readonly writer: Writer;
}

/** A store in a SQLite file, which any number of processes on one host may share. */
export class SqliteStore extends SqlStore implements Store {
  readonly traits: StoreTraits = { name: 'SQLite', lanes: 1, batchWrites: 2000, hasSyncTransactions: true };
  readonly presence: LockPresence;
  readonly #connection: Connection;
  readonly #schema: Schema;
  readonly #writer: Writer;
  readonly #claim: ReturnType<typeof claimsOn>;
  readonly #transactions = new WeakMap<SqliteDatabase, Transaction>();
  readonly #watches = new Set<() => void>();

  constructor(connection: Connection, schema: Schema) {
    super(schema);
    this.#connection = connection;
    this.#schema = schema;
    this.#writer = new Writer(connection.statements, schema);
    this.#claim = claimsOn(connection.statements, schema);
    this.presence = new LockPresence(connection.database.constructor as SqliteConstructor, connection.file);
  }

  async now(): Promise<number> {
    return Date.now();
  }

  async commit(commit: Commit): Promise<CommitReply> {
    const reply = await this.#connection.transaction<CommitReply>(() => {
      if (!this.#writer.apply(commit)) return undefined;
      const now = Date.now();
      return {
        kind: 'committed',
        now,
        claimed: commit.claim && this.#claim(commit.claim, commit.stamp, now),
      };
    });
    return reply ?? { kind: 'conflict' };
  }

  firstBlocked(queue: string, lines: readonly Line[]): Promise<StoredJob[]> {
    const text = `SELECT ${HEAD_COLUMNS} FROM ${this.jobsBy('place')}
      WHERE queue = ? AND status = ${STATUS.blocked} AND hold = ? ORDER BY place, seq LIMIT ? + 0`;
    return this.#connection.whenFree(() => {
      const first = this.#connection.statements.of(text);
      return lines.flatMap(({ hold, limit }) => first.all(queue, hold, limit) as Row[]).map(jobOf);
    });
  }

  commitWithin(tx: unknown, changes: Changes): boolean {
    return this.#within(tx, ({ database, writer }) => {
      let landed = false;
      database.exec('SAVEPOINT jobmap');
      try {
        landed = writer.apply(changes);
        return landed;
      } finally {
        // Some failures, such as a full disk, end the whole transaction.
        if (database.inTransaction)
          database.exec(landed ? 'RELEASE jobmap' : 'ROLLBACK TO jobmap; RELEASE jobmap');
      }
    });
  }

  readWithin(tx: unknown, { ids, kind, keys }: Lookup): Found {
    const { jobs, records } = this.#schema;
    const [byId, byKey] = [this.oneOf('id', ids), this.oneOf('record_key', keys)];
    return this.#within(tx, ({ statements }) => {
      const rows = (text: string, ...values: unknown[]): Row[] => statements.of(text).all(...values) as Row[];
      return {
        jobs: rows(`SELECT ${HEAD_COLUMNS} FROM ${jobs} WHERE ${byId.text}`, ...byId.values).map(jobOf),
        records: rows(
          `SELECT ${RECORD_COLUMNS} FROM ${records} WHERE kind = ? AND ${byKey.text}`,
          kind,
          ...byKey.values,
        ).map(recordOf),
      };
    });
  }

  watch(listener: () => void): () => void {
    const stop = watchChanges(this.#connection, listener);
    this.#watches.add(stop);
    return () => {
      this.#watches.delete(stop);
      stop();
    };
  }

  async diagnose(): Promise<string[]> {
    const { longestWaitMs, file } = this.#connection;
    if (longestWaitMs < SLOW_LOCK_MS) return [];
    return [
      `A write has waited ${Math.round(longestWaitMs / 1000)} s for the lock on ${file}. End the transaction that holds it.`,
    ];
  }

  async close(): Promise<void> {
    for (const stop of this.#watches) stop();
    await this.presence.close();
    this.#connection.close();
  }

  protected select({ text, values }: Sql): Promise<Row[]> {
    return this.#connection.whenFree(() => this.#connection.statements.of(text).all(...values) as Row[]);
  }

  protected execute({ text, values }: Sql): Promise<number> {
    return this.#connection.whenFree(() => this.#connection.statements.of(text).run(...values).changes);
  }

  protected oneOf(column: string, values: readonly string[]): Sql {
    return { text: `${column} IN (SELECT value FROM json_each(?))`, values: [JSON.stringify(values)] };
  }

  protected override payloadWithin(): string {
    return this.#schema.payloadWithin;
  }

  protected override jobsBy(order: 'seq' | 'place'): string {
    const { jobs, placeIndex } = this.#schema;
    return order === 'seq' ? `${jobs} NOT INDEXED` : `${jobs} INDEXED BY ${placeIndex}`;
  }

  #within<Result>(tx: unknown, work: (transaction: Transaction) => Result): Result {
    if (!isDatabase(tx) || !tx.inTransaction) {
      throw new OptionError('"tx" must be a better-sqlite3 Database with an open transaction.');
    }
    try {
      return work(this.#transactions.get(tx) ?? this.#join(tx));
    } catch (error) {
      throw storeError(error, this.#connection.file);
    }
  }

  #join(database: SqliteDatabase): Transaction {
    const statements = new Statements(database);
    const { file } = this.#connection;
    if (database !== this.#connection.database && (!file || statements.file() !== file))
      throw new OptionError(`"tx" must be a connection to the queue's own database.`);
    const transaction = { database, statements, writer: new Writer(statements, this.#schema) };
    this.#transactions.set(database, transaction);
    return transaction;
  }
}
