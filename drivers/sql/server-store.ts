import type { Changes, Commit, CommitReply, Store, StoreTraits } from '../../src/store/store.js';
import { settlesWithin } from '../../src/values/timers.js';
import { Notifier } from './notifier.js';
import type { SessionPresence } from './presence.js';
import { outcomeOf, replyOf } from './reply.js';
import { type Request, requestsOf } from './request.js';
import type { Row } from './rows.js';
import { type Answer, DEADLINE_MS, type Run, type Sessions } from './sessions.js';
import { type Sql, SqlStore, sqlLimit, type Tables } from './sql-store.js';
import { notInTransaction, runWithin, type TransactionAccess } from './users-transaction.js';

/** A caller's last sequence is kept this long. */
const KEEP_CALLER_MS = 3_600_000;
/** One new caller in this many clears out the old ones. */
const CALLERS_PER_SWEEP = 16;
const LAST_HINT_PATIENCE_MS = 1000;

/** The quoted names of a namespace's tables on a server. */
export interface ServerTables extends Tables {
  readonly callers: string;
}

/** Calls the commit routine, and gives its rows. */
export type Call = (request: Request) => Promise<Row[]>;

/** What sets one SQL server apart from another. */
export interface Dialect extends TransactionAccess {
  readonly name: string;
  readonly tables: ServerTables;
  /** The server's time in milliseconds, as an expression. */
  readonly now: string;
  /** The statements that begin a READ COMMITTED transaction. */
  readonly begin: readonly string[];
  /** The most JSON to send in one call. */
  readonly maxRequestBytes: number;
  /** Any text as a constant, whatever the connection's settings. */
  quote(text: string): string;
  callOn(run: Run): Call;
  /** Like `callOn`, for the user's connection. Outside their transaction, a call writes nothing and is `outside`. */
  callWithin(run: Run): Promise<Call> | Call;
}

/**
 * A store on a SQL server. A commit and its claim are one call of a routine there, so no lock is held
 * while an answer travels, or while this process is blocked or cut off.
 */
export abstract class ServerStore extends SqlStore implements Store {
  readonly traits: StoreTraits;
  readonly presence: SessionPresence;
  protected readonly sessions: Sessions;
  readonly #dialect: Dialect;
  readonly #notifier = new Notifier((notify) => this.#send([{ stamp: 0, notify }]));
  /** The latest call in each of the user's transactions. */
  readonly #turns = new WeakMap<object, Promise<unknown>>();

  protected constructor(dialect: Dialect, sessions: Sessions, presence: SessionPresence) {
    super(dialect.tables);
    this.traits = { name: dialect.name, lanes: 3, batchWrites: 1000, deadlineMs: DEADLINE_MS };
    this.presence = presence;
    this.sessions = sessions;
    this.#dialect = dialect;
  }

  abstract watch(listener: (queue?: string) => void): () => void;

  /** Runs a read or a trim, with the settings that the dialect needs for it. */
  protected abstract query(run: Run, text: string, isWrite: boolean): Promise<Answer>;

  async now(): Promise<number> {
    return Number((await this.sessions.run(`SELECT ${this.#dialect.now}`)).rows[0]?.[0]);
  }

  async commit(commit: Commit): Promise<CommitReply> {
    const { writes, stamp, caller, sequence, notify, claim } = commit;
    if (sequence === 1 && stamp % CALLERS_PER_SWEEP === 0) await this.#forgetCallers();
    const requests = requestsOf(writes, stamp, this.#dialect.maxRequestBytes);
    const [first, last] = [requests[0] as Request, requests.at(-1) as Request];
    if (writes.length > 0) Object.assign(first, { caller, sequence });
    if (claim) last.claim = { ...claim, payloadLimit: sqlLimit(claim.payloadLimit) };
    if (notify.length > 0 && this.#notifier.takeTurn()) last.notify = notify;
    const reply = replyOf(await this.#send(requests), commit);
    if (notify.length > 0 && !last.notify && reply.kind !== 'conflict') this.#notifier.owe(notify);
    return reply;
  }

  async commitWithin(tx: unknown, changes: Changes): Promise<boolean> {
    const run = runWithin(tx, this.#dialect);
    // In turn, so that going back to one call's savepoint never undoes another's writes.
    const apply = (): Promise<boolean> => this.#applyWithin(run, changes);
    const applied = this.#turns.get(tx as object)?.then(apply, apply) ?? apply();
    this.#turns.set(tx as object, applied);
    return applied;
  }

  abandon(): void {
    this.sessions.abandon();
    this.presence.abandon();
  }

  async close(): Promise<void> {
    this.presence.close();
    await settlesWithin(this.#notifier.flush(), LAST_HINT_PATIENCE_MS);
    await this.sessions.close();
  }

  protected async select(sql: Sql): Promise<Row[]> {
    return (await this.sessions.use((run) => this.query(run, this.#bind(sql), false))).rows;
  }

  protected async execute(sql: Sql): Promise<number> {
    return (await this.sessions.use((run) => this.query(run, this.#bind(sql), true))).changed;
  }

  protected oneOf(column: string, values: readonly string[]): Sql {
    return { text: `${column} IN (${values.map(() => '?').join() || 'NULL'})`, values };
  }

  /** Values go in as constants, so that no statement is prepared: poolers lose those. */
  #bind({ text, values }: Sql): string {
    let next = 0;
    return text.replaceAll('?', () => {
      const value = values[next++];
      return typeof value === 'number' ? String(value) : this.#dialect.quote(String(value));
    });
  }

  #send(requests: readonly Request[]): Promise<Row[]> {
    return this.sessions.use(async (run) => {
      const call = this.#dialect.callOn(run);
      if (requests.length === 1) return call(requests[0] as Request);
      for (const statement of this.#dialect.begin) await run(statement);
      const rows = await callEach(call, requests);
      await run(hasLanded(rows) ? 'COMMIT' : 'ROLLBACK');
      return rows;
    });
  }

  async #applyWithin(run: Run, { writes, stamp, notify }: Changes): Promise<boolean> {
    const requests = requestsOf(writes, stamp, this.#dialect.maxRequestBytes);
    if (notify.length > 0) (requests.at(-1) as Request).notify = notify;
    const within = await this.#dialect.callWithin(run);
    const call: Call = async (request) => {
      const rows = await within(request);
      if (outcomeOf(rows) === 'outside') throw notInTransaction(this.#dialect);
      return rows;
    };
    if (requests.length === 1) return hasLanded(await callEach(call, requests));

    // An empty call first, to learn that there is a transaction to set the savepoint in.
    await callEach(call, [{ stamp }]);
    await run('SAVEPOINT jobmap_parts');
    const undo = (): Promise<Answer> => run('ROLLBACK TO SAVEPOINT jobmap_parts');
    const rows = await callEach(call, requests).catch(async (error: unknown) => {
      await undo().catch(() => 'the whole transaction has ended');
      throw error;
    });
    if (!hasLanded(rows)) await undo();
    await run('RELEASE SAVEPOINT jobmap_parts');
    return hasLanded(rows);
  }

  async #forgetCallers(): Promise<void> {
    const { tables, now } = this.#dialect;
    await this.execute({
      text: `DELETE FROM ${tables.callers} WHERE at_ms < ${now} - ?`,
      values: [KEEP_CALLER_MS],
    });
  }
}

/** Makes the calls inside an open transaction until one does not land, and gives the last one's rows. */
async function callEach(call: Call, requests: readonly Request[]): Promise<Row[]> {
  let rows: Row[] = [];
  for (const request of requests) {
    rows = await call({ joins: true, ...request });
    if (!hasLanded(rows)) break;
  }
  return rows;
}

function hasLanded(rows: readonly Row[]): boolean {
  return ['committed', 'stale'].includes(outcomeOf(rows));
}
