import type { StoreError } from '../../src/errors.js';
import type { Presence } from '../../src/store/store.js';
import { Alarm, outageDelayMs } from '../../src/values/timers.js';
import type { Dialer } from './dialer.js';
import type { Names } from './layout.js';
import { Primary } from './primary.js';
import type { Session } from './session.js';

/** The second connection of a worker. Its subscriptions bring wake-ups, and are the worker's presence. */
export class Subscriber implements Presence {
  /** The server did not let this user subscribe. */
  isDenied = false;
  readonly #commands: Primary;
  readonly #own: Primary;
  readonly #names: Names;
  readonly #listeners = new Set<(queue?: string) => void>();
  readonly #workers = new Set<string>();
  readonly #retryAlarm = new Alarm(() => this.#resume(), { keepsAlive: false });
  /** The session that last subscribed. It is ended only once the next one has, so that presence has no gap. */
  #subscribed: Session | undefined;
  #channels = new Set<string>();
  #failures = 0;

  constructor(dialer: Dialer, commands: Primary, names: Names) {
    this.#commands = commands;
    this.#own = new Primary(dialer);
    this.#names = names;
  }

  watch(listener: (queue?: string) => void): () => void {
    this.#listeners.add(listener);
    if (this.#subscribed?.isOpen) queueMicrotask(listener);
    else this.#resume();
    return () => this.#listeners.delete(listener);
  }

  async hold(workerId: string): Promise<string | undefined> {
    this.#workers.add(workerId);
    // After a failover or a resharding, others ask the new primary.
    const { serverId } = await this.#commands.session();
    if (this.#own.current?.serverId !== serverId) this.abandon();
    return (await this.#subscribe())?.serverId;
  }

  async release(workerId: string): Promise<void> {
    if (!this.#workers.delete(workerId) || !this.#subscribed?.isOpen) return;
    const channel = this.#names.presenceChannel(workerId);
    this.#channels.delete(channel);
    await this.#subscribed.callIfAllowed('unsubscribe', channel);
  }

  async isGone(workerId: string, witness: string): Promise<boolean> {
    const session = await this.#commands.session();
    if (session.serverId !== witness) return false;
    const channel = this.#names.presenceChannel(workerId);
    return (await session.callIfAllowed<[string, number]>('pubsub', 'numsub', channel))?.[1] === 0;
  }

  /** Has the next subscription made on a new connection. */
  abandon(): void {
    const session = this.#own.detach();
    if (session !== this.#subscribed) session?.end();
  }

  close(): void {
    this.#listeners.clear();
    this.#retryAlarm.clear();
  }

  /** Always makes a round trip, so that a connection which has gone silent misses the heartbeat's deadline. */
  async #subscribe(): Promise<Session | undefined> {
    const session = await this.#own.session();
    const { wakeChannel, presenceChannel } = this.#names;
    const channels = [wakeChannel, ...Array.from(this.#workers, presenceChannel)];
    try {
      this.isDenied = (await session.callIfAllowed('subscribe', ...channels)) === undefined;
      if (this.isDenied) return undefined;
    } catch (error) {
      if ((error as StoreError).code !== 'STORE_FULL') throw error;
      // A full Redis 8 refuses to subscribe. The worker must drain it all the same, with what it already has.
      return session === this.#subscribed && channels.every((each) => this.#channels.has(each))
        ? session
        : undefined;
    }
    this.#channels = new Set(channels);
    if (session === this.#subscribed) return session;
    this.#subscribed?.end();
    this.#subscribed = session;
    this.#failures = 0;
    session.listen(
      (queue) => this.#tell(queue),
      () => session === this.#subscribed && this.#retryLater(),
    );
    this.#tell();
    return session;
  }

  #tell(queue?: string): void {
    for (const listener of this.#listeners) listener(queue);
  }

  /** A failure is not reported from here: the next heartbeat meets the same one. */
  #resume(): void {
    if (this.#listeners.size > 0) this.#subscribe().catch(() => this.#retryLater());
  }

  #retryLater(): void {
    if (this.#listeners.size > 0) this.#retryAlarm.ringWithin(outageDelayMs(this.#failures++));
  }
}
