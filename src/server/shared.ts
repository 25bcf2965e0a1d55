import type { PluginRecord, Records } from '../queue/records.js';
import { PAGE } from '../store/link.js';

/** Another server's change is seen within this time. */
const FRESH_MS = 1000;

/** Reads every record of a set. */
export async function readAll<Value>(records: Records<Value>): Promise<PluginRecord<Value>[]> {
  const all: PluginRecord<Value>[] = [];
  for (;;) {
    const page = await records.scan({ after: all.at(-1) });
    all.push(...page);
    if (page.length < PAGE) return all;
  }
}

/** Stores what `change` makes of a record, again if that changed in between. Nothing removes it. Gives the value before. */
export async function changeRecord<Value>(
  records: Records<Value>,
  key: string,
  change: (old: Value | undefined) => Value | undefined,
): Promise<Value | undefined> {
  for (;;) {
    const old = await records.get(key);
    const value = change(old?.value);
    if (value === old?.value) return value;
    if (await records.commit([{ key, version: old?.version ?? 0, value }])) return old?.value;
  }
}

/** Settings that all servers of a namespace share, and that are needed too often to be read each time. */
export class Shared<Value, Digest> {
  readonly #records: Records<Value>;
  readonly #digest: (records: PluginRecord<Value>[]) => Promise<Digest> | Digest;
  #current: Promise<Digest> | undefined;
  #readAt = 0;

  constructor(records: Records<Value>, digest: (records: PluginRecord<Value>[]) => Promise<Digest> | Digest) {
    this.#records = records;
    this.#digest = digest;
  }

  current(): Promise<Digest> {
    if (!this.#current || performance.now() - this.#readAt > FRESH_MS) {
      this.#readAt = performance.now();
      this.#current = readAll(this.#records).then(this.#digest);
      this.#current.catch(() => this.#forget());
    }
    return this.#current;
  }

  /** Stores a value, or with none removes it. Gives the value before. */
  set(key: string, value: Value | undefined): Promise<Value | undefined> {
    return changeRecord(this.#records, key, () => value).finally(() => this.#forget());
  }

  #forget(): void {
    this.#current = undefined;
  }
}
