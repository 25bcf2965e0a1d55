import type { Dialer } from './dialer.js';
import type { Session } from './session.js';

/** A session with the primary, made when it is first needed and again after it has ended. */
export class Primary {
  readonly #dialer: Dialer;
  #session: Session | undefined;
  #dialing: Promise<Session> | undefined;

  constructor(dialer: Dialer) {
    this.#dialer = dialer;
  }

  /** The session, if it is open now. */
  get current(): Session | undefined {
    return this.#session?.isOpen ? this.#session : undefined;
  }

  async session(): Promise<Session> {
    if (this.current) return this.current;
    this.#dialing ??= this.#dial();
    return this.#dialing;
  }

  /** Gives up the open session without ending it. */
  detach(): Session | undefined {
    const { current } = this;
    this.#session = undefined;
    return current;
  }

  async #dial(): Promise<Session> {
    try {
      this.#session = await this.#dialer.dial();
      return this.#session;
    } finally {
      this.#dialing = undefined;
    }
  }
}
