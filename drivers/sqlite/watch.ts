import { existsSync, type FSWatcher, watch } from 'node:fs';
import { Alarm } from '../../src/values/timers.js';
import type { Connection } from './connection.js';

/** With no change for this long, looking ends and the file system is asked to tell of the next one. */
const SETTLE_MS = 64;

/**
 * Calls the listener when a commit by anyone may have changed the database. A write to the log is
 * seen before its commit, and a busy writer makes thousands a second. So the first one only starts a
 * spell of looking at SQLite's own change counter, with the file system's events turned off.
 */
export function watchChanges(connection: Connection, listener: () => void): () => void {
  const { statements, file } = connection;
  const alarm = new Alarm(look, { keepsAlive: false });
  let watcher: FSWatcher | undefined;
  let seen: string | undefined;
  let changedAt = performance.now();

  function startLooking(): void {
    watcher?.close();
    watcher = undefined;
    changedAt = performance.now();
    look();
  }

  function look(): void {
    const now = performance.now();
    const isSettled = now - changedAt > SETTLE_MS;
    // The watcher comes first, so that no change falls between the last look and it.
    if (isSettled) startWatching();
    const current = signature();
    if (current !== seen) {
      seen = current;
      changedAt = now;
      listener();
    }
    if (!isSettled) alarm.ringWithin(Math.max(1, (now - changedAt) / 4));
  }

  function startWatching(): void {
    try {
      watcher = watch(existsSync(`${file}-wal`) ? `${file}-wal` : file, { persistent: false }, startLooking);
      watcher.on('error', startLooking);
    } catch {
      // There is no file, or the system has no watch to spare. Workers poll.
    }
  }

  function signature(): string | undefined {
    // The user's own commits on a shared connection leave `data_version` as it is.
    const own = (): unknown => (connection.isOwn ? '' : statements.value('SELECT total_changes()'));
    return connection.ifFree(() => `${statements.value('PRAGMA data_version')} ${own()}`) ?? seen;
  }

  alarm.ringWithin(0);
  return () => {
    alarm.clear();
    watcher?.close();
  };
}
