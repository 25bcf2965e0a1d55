import type { SessionLocks } from '../sql/presence.js';
import type { Run } from '../sql/sessions.js';
import { quote } from './dialect.js';

const SERVER = `CONCAT_WS(' ', @@hostname, @@port, @@server_id)`;

function lockOf(workerId: string): string {
  return `CONVERT(${quote(`jobmap ${workerId}`)} USING utf8mb4)`;
}

/**
 * Names this run of the server by the second at which it started, which MySQL tells only as an uptime.
 * That is read between two readings of the clock, and again if they differ.
 */
async function witnessOf(run: Run): Promise<string | undefined> {
  const read = async (): Promise<string[]> =>
    (await run(`SELECT ${SERVER}, UNIX_TIMESTAMP()`)).rows[0]?.map(String) ?? [];
  for (let tries = 0; tries < 3; tries++) {
    const [server, now] = await read();
    const uptime = (await run("SHOW GLOBAL STATUS LIKE 'Uptime'")).rows[0]?.[1];
    if ((await read())[1] === now) return `${server} ${Number(now) - Number(uptime)}`;
  }
  return undefined;
}

/** A connection is to one run of the server, so its witness is read once. */
export function namedLocks(): SessionLocks {
  const witnesses = new WeakMap<Run, string | undefined>();
  return {
    async take(run, workerId) {
      const lock = lockOf(workerId);
      // It fails while this worker's own stalled connection still has the lock. The lease then decides.
      const text = `SELECT IF(IS_USED_LOCK(${lock}) = CONNECTION_ID(), 1, GET_LOCK(${lock}, 0))`;
      if (Number((await run(text)).rows[0]?.[0]) !== 1) return undefined;
      if (!witnesses.get(run)) witnesses.set(run, await witnessOf(run));
      return witnesses.get(run);
    },
    free: (run, workerId) => run(`DO RELEASE_LOCK(${lockOf(workerId)})`),
    async isFree(run, workerId, witness) {
      const { rows } = await run(`SELECT IS_FREE_LOCK(${lockOf(workerId)})`);
      return Number(rows[0]?.[0]) === 1 && (await witnessOf(run)) === witness;
    },
  };
}
