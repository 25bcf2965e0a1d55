import { StoreError } from '../../src/errors.js';
import type { Session } from './session.js';

const WAIT_MS = 500;
const LOOK_EVERY_MS = 1000;
/**
 * A primary whose last replica has left may be about to be replaced by it, so adds go on waiting for
 * this long. The core repeats a call for longer, so they are delayed and do not fail.
 */
const MISSED_MS = 3000;

/** Holds back the answer to an add until replicas have the job, so that a failover cannot lose it. */
export class Replication {
  readonly #required: number | undefined;
  #serverId: string | undefined;
  #lookedAt = -Infinity;
  /** Until this `performance.now()` time, the server counts as having a replica. */
  #expectedUntil = 0;

  /** With no number, one replica is required of a primary that has any. */
  constructor(required: number | undefined) {
    this.#required = required;
  }

  /** Resolves once enough replicas have all that the session wrote. */
  async confirm(session: Session): Promise<void> {
    if (this.#required === undefined && this.#isLookDue(session)) await this.#look(session);
    const wanted = this.#required ?? (performance.now() < this.#expectedUntil ? 1 : 0);
    if (wanted === 0) return;
    // The job is written, so no failure from here on may say that it was not.
    const answer = await session.call<number>('wait', wanted, WAIT_MS).catch((error: Error) => error);
    if (typeof answer === 'number' && answer >= wanted) return;
    if (this.#required === undefined) await this.#look(session);
    const found = typeof answer === 'number' ? `${answer} of ${wanted} did` : answer.message;
    throw new StoreError(
      'STORE_UNAVAILABLE',
      `Redis has the job, but its replicas did not confirm it (${found}), so it may or may not run. ` +
        'Check the replicas, or lower "replicas".',
    );
  }

  #isLookDue(session: Session): boolean {
    return session.serverId !== this.#serverId || performance.now() > this.#lookedAt + LOOK_EVERY_MS;
  }

  async #look(session: Session): Promise<void> {
    const info = await session.info('replication');
    const isOnline = ([name, value]: [string, string | undefined]): boolean =>
      /^slave\d+$/.test(name) && value?.includes('state=online') === true;
    if (session.serverId !== this.#serverId) this.#expectedUntil = 0;
    this.#serverId = session.serverId;
    this.#lookedAt = performance.now();
    this.#expectedUntil = Object.entries(info).some(isOnline)
      ? Infinity
      : Math.min(this.#expectedUntil, this.#lookedAt + MISSED_MS);
  }
}
