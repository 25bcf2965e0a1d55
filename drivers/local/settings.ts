import { checkChoice, wrong } from '../../src/values/checks.js';

/** What an accepted job survives. */
export type Durability = 'power-loss' | 'process-crash';

/** The settings of every back end that writes to this machine's disk. */
export interface LocalSettings {
  /**
   * What an accepted job survives. `'power-loss'`, the default, syncs every commit to the disk.
   * `'process-crash'` adds single jobs faster, and may lose the latest if the machine goes down.
   */
  durability?: Durability | undefined;
}

export function readDurability({ durability }: LocalSettings): Durability {
  return checkChoice('durability', durability ?? 'power-loss', ['power-loss', 'process-crash']);
}

export function readPath(path: unknown, kind: 'file' | 'folder'): string {
  if (typeof path !== 'string' || path.trim() === '') throw wrong('path', `the path of a ${kind}`, path);
  return path.trim();
}
