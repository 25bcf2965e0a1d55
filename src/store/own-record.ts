import type { Engine } from './engine.js';

/** A record with one writer, this process. Others may only drop it, when they take the writer for gone. */
export class OwnRecord {
  readonly #engine: Engine;
  readonly #kind: string;
  #version = 0;

  /** Its key is the worker id. Calls must not overlap. */
  constructor(engine: Engine, kind: string) {
    this.#engine = engine;
    this.#kind = kind;
  }

  async put(at: number, value: string): Promise<void> {
    const { committer, link, host } = this.#engine;
    const [kind, key] = [this.#kind, host.workerId];
    for (;;) {
      const landed = await committer.commit({
        writes: [{ op: 'put', kind, key, at, value, version: this.#version }],
      });
      this.#version = landed?.stamp ?? (await link.getRecord(kind, key))?.version ?? 0;
      if (landed) return;
    }
  }

  async drop(): Promise<void> {
    const version = this.#version;
    if (version === 0) return;
    this.#version = 0;
    const { committer, host } = this.#engine;
    await committer.commit({ writes: [{ op: 'drop', kind: this.#kind, key: host.workerId, version }] });
  }
}
