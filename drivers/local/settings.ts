import { StoreError } from '../../src/errors.js';
import { checkBoolean, checkChoice, wrong } from '../../src/values/checks.js';

/** What an accepted job survives. */
export type Durability = 'power-loss' | 'process-crash';

/** The settings of every back end that writes to this machine's disk. */
export interface LocalSettings {
  /**
   * What an accepted job survives. `'power-loss'`, the default, syncs every commit to the disk.
   * `'process-crash'` adds single jobs faster, and may lose the latest if the machine goes down.
   */
  durability?: Durability | undefined;
  /** Whether to make the file or folder if it is not there. With `false` that is an error. Default `true`. */
  create?: boolean | undefined;
}

export function readCreate({ create = true }: LocalSettings): boolean {
  return checkBoolean('create', create);
}

/** The error for a store that is not there, and may not be made. */
export function noStoreAt(path: string): StoreError {
  return new StoreError('STORE_NOT_MIGRATED', `There is no store at ${path}. Check the path.`);
}

export function readDurability({ durability }: LocalSettings): Durability {
  return checkChoice('durability', durability ?? 'power-loss', ['power-loss', 'process-crash']);
}

export function readPath(path: unknown, kind: 'file' | 'folder'): string {
  if (typeof path !== 'string' || path.trim() === '') throw wrong('path', `the path of a ${kind}`, path);
  return path.trim();
}
