import type { Store } from './store.js';

/** Opens one connection to a store, within a few seconds or with a `StoreError`. */
export type OpenStore = (namespace: string) => Promise<Store>;

/**
 * A kind of store, as a queue needs to know it before connecting. It is light: the store's own code
 * and its client package are loaded by the function that `prepare` returns.
 */
export interface BackEnd<Options extends object = object> {
  /** Its name in messages. */
  readonly name: string;
  /** The options that it adds to those of every queue. */
  readonly options: readonly string[];
  /** Checks those options at once, and throws an `OptionError` that shows no password. */
  prepare(options: Options): OpenStore;
}
