import type { Redis } from 'ioredis';
import { StoreError } from '../../src/errors.js';
import { isDenied, replyCodeOf, storeError } from './errors.js';
import { SCRIPTS, type ScriptName } from './lua/scripts.js';

/** The fields of `INFO`. There are none where the host or the user's permissions hide it. */
export type ServerInfo = Readonly<Record<string, string | undefined>>;

export type ScriptCommand = ScriptName | `${ScriptName}Buffer`;

type ScriptCommands = Record<ScriptCommand, (args: readonly string[]) => Promise<unknown>>;

/** One connection to one server process. It never reconnects, and its failures are `StoreError`s. */
export class Session {
  /** What the server said of itself on connecting. */
  greeting: ServerInfo = {};
  readonly #client: Redis;
  readonly #keys: readonly string[];
  readonly #isCluster: boolean;
  #isEnded = false;

  private constructor(client: Redis, keys: readonly string[], isCluster: boolean) {
    this.#client = client;
    this.#keys = keys;
    this.#isCluster = isCluster;
    for (const [name, lua] of Object.entries(SCRIPTS))
      client.defineCommand(name, { lua, numberOfKeys: keys.length });
  }

  /** Takes over a connected client, if its server is a primary. */
  static async greet(client: Redis, keys: readonly string[], isCluster: boolean): Promise<Session> {
    const session = new Session(client, keys, isCluster);
    session.greeting = await session.info();
    if (session.greeting.role !== 'slave') return session;
    throw new StoreError(
      'STORE_UNAVAILABLE',
      'This Redis is a replica. Unless a failover is under way, connect to the primary, or through Sentinel.',
    );
  }

  /** Names the server process, if it tells. */
  get serverId(): string | undefined {
    return this.greeting.run_id;
  }

  get isOpen(): boolean {
    return !this.#isEnded && this.#client.status === 'ready';
  }

  /**
   * With `Buffer` after the script's name, its reply has bytes in place of strings. ioredis sends a script's
   * text when the server does not have it, as after `SCRIPT FLUSH`.
   */
  run<Reply>(script: ScriptCommand, request: object, texts: readonly string[] = []): Promise<Reply> {
    const args = this.#keys.concat(JSON.stringify(request), texts);
    return (this.#client as unknown as ScriptCommands)[script](args).catch(this.#fail) as Promise<Reply>;
  }

  call<Reply>(command: string, ...args: (string | number)[]): Promise<Reply> {
    return this.#client.call(command, args).catch(this.#fail) as Promise<Reply>;
  }

  /** For commands that the queue can do without. Gives nothing if this user or host does not have the command. */
  callIfAllowed<Reply>(command: string, ...args: string[]): Promise<Reply | undefined> {
    const reply = this.#client.call(command, args) as Promise<Reply>;
    return reply.catch((error) => (isDenied(error) ? undefined : this.#fail(error)));
  }

  async info(...sections: string[]): Promise<ServerInfo> {
    const text = (await this.callIfAllowed<string>('info', ...sections)) ?? '';
    return Object.fromEntries(
      Array.from(text.matchAll(/^(\w+):(.*)$/gm), ([, name, value]) => [name, value]),
    );
  }

  listen(onMessage: (message: string) => void, onEnd: () => void): void {
    this.#client.on('message', (_channel, message) => onMessage(message)).once('end', onEnd);
  }

  end(): void {
    if (this.isOpen) this.#client.disconnect();
    this.#isEnded = true;
  }

  readonly #fail = (error: unknown): never => {
    const code = replyCodeOf(error);
    // The namespace is served elsewhere now, and the next session will find it.
    if (code === 'MOVED' || code === 'READONLY' || code === 'CLUSTERDOWN' || code === 'UNBLOCKED') this.end();
    if (code !== 'MOVED' || this.#isCluster) throw storeError(error);
    throw new StoreError(
      'STORE_REFUSED',
      'This Redis is a node of a Cluster. Pass an ioredis Cluster as "client".',
    );
  };
}
