import { type FSWatcher, watch } from 'node:fs';
import { Alarm } from '../../src/values/timers.js';

/** With no change for this long, looking ends and the file system is asked to tell of the next one. */
const SETTLE_MS = 64;

/** A store on disk, as far as watching it goes. */
export interface Watched {
  /** The file that the next commit will write to. */
  path(): string;
  /** Changes with every commit worth telling of. `undefined` when it cannot be read just now. */
  signature(): string | undefined;
}

/**
 * Calls the listener when the store's signature changes. A write to the file can be seen before its
 * commit, and a busy writer makes thousands a second. So the first one only starts a spell of
 * looking at the signature, with the file system's events turned off.
 */
export function watchFile(store: Watched, listener: () => void): () => void {
  const alarm = new Alarm(look, { keepsAlive: false });
  let watcher: FSWatcher | undefined;
  let seen: string | undefined;
  let changedAt = performance.now();

  function startLooking(): void {
    changedAt = performance.now();
    look();
  }

  function look(): void {
    const now = performance.now();
    const isQuiet = now - changedAt > SETTLE_MS;
    // The watcher comes first, so that no change falls between the last look and it.
    if (isQuiet) startWatching();
    const current = store.signature() ?? seen;
    if (current === seen && isQuiet) return;
    watcher?.close();
    watcher = undefined;
    if (current !== seen) changedAt = now;
    alarm.ringWithin(Math.max(1, (now - changedAt) / 4));
    if (current === seen) return;
    seen = current;
    listener();
  }

  function startWatching(): void {
    try {
      watcher = watch(store.path(), { persistent: false }, startLooking);
      watcher.on('error', startLooking);
    } catch {
      // There is no file, or the system has no watch to spare. Workers poll.
    }
  }

  alarm.ringWithin(0);
  return () => {
    alarm.clear();
    watcher?.close();
  };
}
