import { OptionError } from '../../src/errors.js';
import type { Changes, Found, Lookup } from '../../src/store/store.js';
import { bind, type Call, callEach, type Dialect, oneOf } from './dialect.js';
import { runThrough } from './query-builders.js';
import { hasLanded, outcomeOf } from './reply.js';
import { type Request, requestsOf } from './request.js';
import { jobOf, RECORD_COLUMNS, type Row, recordOf } from './rows.js';
import type { Run } from './sessions.js';
import { HEAD_COLUMNS, type Sql } from './sql-store.js';

/** What the user gave as `tx`. A connection keeps one of these through all of its transactions. */
export class UsersTransaction {
  readonly #run: Run;
  readonly #dialect: Dialect;
  #last: Promise<unknown> = Promise.resolve();

  constructor(tx: unknown, dialect: Dialect) {
    this.#dialect = dialect;
    const run = runThrough(tx, dialect);
    if (!run) throw this.#notOpen();
    this.#run = run;
  }

  commit({ writes, stamp, notify }: Changes): Promise<boolean> {
    return this.#inTurn(async () => {
      const requests = requestsOf(writes, stamp, this.#dialect.maxRequestBytes);
      if (notify.length > 0) (requests.at(-1) as Request).notify = notify;
      const within = await this.#dialect.callWithin(this.#run);
      const call: Call = async (request) => {
        const rows = await within(request);
        if (outcomeOf(rows) === 'outside') throw this.#notOpen();
        return rows;
      };
      return hasLanded(
        await (requests.length > 1 ? this.#inParts(call, requests) : callEach(call, requests)),
      );
    });
  }

  read({ ids, kind, keys }: Lookup): Promise<Found> {
    const { jobs, records } = this.#dialect.tables;
    const ofKind = { text: `SELECT ${RECORD_COLUMNS} FROM ${records} WHERE kind = ? AND`, values: [kind] };
    const anyJob = { text: `SELECT ${HEAD_COLUMNS} FROM ${jobs} WHERE`, values: [] };
    return this.#inTurn(async () => ({
      records: (await this.#lock(ofKind, oneOf('record_key', keys))).map(recordOf),
      jobs: (await this.#lock(anyJob, oneOf('id', ids))).map(jobOf),
    }));
  }

  /** So that going back to one call's savepoint never undoes another's writes. */
  #inTurn<Result>(work: () => Promise<Result>): Promise<Result> {
    const result = this.#last.then(work, work);
    this.#last = result;
    return result;
  }

  async #inParts(call: Call, requests: readonly Request[]): Promise<Row[]> {
    // An empty call first, to learn that there is a transaction to set the savepoint in.
    await callEach(call, [{ stamp: 0 }]);
    await this.#run('SAVEPOINT jobmap_parts');
    const undo = (): Promise<unknown> => this.#run('ROLLBACK TO SAVEPOINT jobmap_parts');
    const rows = await callEach(call, requests).catch(async (error: unknown) => {
      await undo().catch(() => 'the whole transaction has ended');
      throw error;
    });
    if (!hasLanded(rows)) await undo();
    await this.#run('RELEASE SAVEPOINT jobmap_parts');
    return rows;
  }

  async #lock(start: Sql, among: Sql): Promise<Row[]> {
    if (among.values.length === 0) return [];
    const sql = {
      text: `${start.text} ${among.text} FOR UPDATE`,
      values: [...start.values, ...among.values],
    };
    return (await this.#run(bind(sql, this.#dialect))).rows;
  }

  #notOpen(): OptionError {
    return new OptionError(
      `"tx" must be ${this.#dialect.connectionName} with an open transaction, or a Kysely or Drizzle transaction. A pool is not one, nor is a transaction that has ended. Nothing was written.`,
    );
  }
}
