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
import { settlesWithin } from '../../src/values/timers.js';
import { bind, callEach, type Dialect, oneOf } from './dialect.js';
import { Notifier } from './notifier.js';
import type { SessionPresence } from './presence.js';
import { hasLanded, replyOf } from './reply.js';
import { type Request, requestsOf } from './request.js';
import { jobOf, type Row } from './rows.js';
import { type Answer, DEADLINE_MS, type Run, type Sessions } from './sessions.js';
import { type Sql, SqlStore, sqlLimit } from './sql-store.js';
import { UsersTransaction } from './users-transaction.js';

/** A caller's last sequence is kept this long. */
const KEEP_CALLER_MS = 3_600_000;
/** One new caller in this many clears out the old ones. */
const CALLERS_PER_SWEEP = 16;
const LAST_HINT_PATIENCE_MS = 1000;

/**
 * A store on a SQL server. A commit and its claim are one call of a routine there, so its locks
 * wait for no round trip to a process that may be blocked or cut off.
 */
export abstract class ServerStore extends SqlStore implements Store {
  readonly traits: StoreTraits;
  readonly presence: SessionPresence;
  protected readonly sessions: Sessions;
  readonly #dialect: Dialect;
  readonly #notifier = new Notifier((notify) => this.#send([{ stamp: 0, notify }]));
  readonly #joined = new WeakMap<object, UsersTransaction>();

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

  /** The query for `firstBlocked`, whose rows may come in any order. */
  protected abstract firstOfEach(queue: string, lines: readonly Line[]): Sql;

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
    return this.#join(tx).commit(changes);
  }

  async readWithin(tx: unknown, lookup: Lookup): Promise<Found> {
    return this.#join(tx).read(lookup);
  }

  async firstBlocked(queue: string, lines: readonly Line[]): Promise<StoredJob[]> {
    if (lines.length === 0) return [];
    const turns = new Map(lines.map(({ hold }, turn) => [hold, turn]));
    const turnOf = ({ hold }: StoredJob): number => turns.get(hold) as number;
    const jobs = (await this.select(this.firstOfEach(queue, lines))).map(jobOf);
    return jobs.sort((a, b) => turnOf(a) - turnOf(b) || a.rank - b.rank || a.seq - b.seq);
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
    return (await this.sessions.use((run) => this.query(run, bind(sql, this.#dialect), false))).rows;
  }

  protected async execute(sql: Sql): Promise<number> {
    return (await this.sessions.use((run) => this.query(run, bind(sql, this.#dialect), true))).changed;
  }

  protected oneOf(column: string, values: readonly string[]): Sql {
    return oneOf(column, values);
  }

  #join(tx: unknown): UsersTransaction {
    const joined = this.#joined.get(tx as object) ?? new UsersTransaction(tx, this.#dialect);
    this.#joined.set(tx as object, joined);
    return joined;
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

  async #forgetCallers(): Promise<void> {
    const { tables, now } = this.#dialect;
    await this.execute({
      text: `DELETE FROM ${tables.callers} WHERE at_ms < ${now} - ?`,
      values: [KEEP_CALLER_MS],
    });
  }
}
