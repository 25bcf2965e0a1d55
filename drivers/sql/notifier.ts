import { Alarm } from '../../src/values/timers.js';

/** The least time between two notifications of one store. */
const MIN_WINDOW_MS = 4;
/** The window doubles up to this while more than a thousand commits a second want to notify. */
const MAX_WINDOW_MS = 32;

/**
 * Merges wake-up hints. After a pause, a commit carries its own, so a lone job waits for no timer.
 * In a burst they follow in a call of their own: on PostgreSQL, commits that notify run one at a time.
 */
export class Notifier {
  readonly #send: (queues: readonly string[]) => Promise<unknown>;
  readonly #owed = new Set<string>();
  readonly #alarm = new Alarm(() => void this.flush());
  #nextAt = 0;
  #windowMs = MIN_WINDOW_MS;
  #merged = 0;
  #sending: Promise<unknown> | undefined;

  constructor(send: (queues: readonly string[]) => Promise<unknown>) {
    this.#send = send;
  }

  /** Whether a commit that leaves now should carry its hints. If not, `owe` them once it has landed. */
  takeTurn(): boolean {
    const now = performance.now();
    if (now < this.#nextAt || this.#owed.size > 0) return false;
    this.#windowMs = MIN_WINDOW_MS;
    this.#nextAt = now + MIN_WINDOW_MS;
    return true;
  }

  owe(queues: readonly string[]): void {
    if (this.#owed.size === 0) this.#alarm.ringBy(this.#nextAt);
    this.#merged++;
    for (const queue of queues) this.#owed.add(queue);
  }

  /** Sends what is owed, after any call that is on its way. */
  async flush(): Promise<void> {
    this.#alarm.clear();
    while (this.#sending) await this.#sending;
    if (this.#owed.size === 0) return;
    const queues = [...this.#owed];
    this.#owed.clear();
    const isBusy = this.#merged >= this.#windowMs;
    this.#windowMs = isBusy ? Math.min(MAX_WINDOW_MS, this.#windowMs * 2) : MIN_WINDOW_MS;
    this.#merged = 0;
    this.#nextAt = performance.now() + this.#windowMs;
    this.#sending = this.#send(queues).catch(() => 'polling backs hints up');
    await this.#sending;
    this.#sending = undefined;
  }
}
