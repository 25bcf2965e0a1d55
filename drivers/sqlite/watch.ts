import { existsSync } from 'node:fs';
import { watchFile } from '../local/watch.js';
import type { Connection } from './connection.js';

/** Calls the listener when a commit by anyone may have changed the database. */
export function watchChanges(connection: Connection, listener: () => void): () => void {
  const { statements, file } = connection;
  // The user's own commits on a shared connection leave `data_version` as it is.
  const own = (): unknown => (connection.isOwn ? '' : statements.value('SELECT total_changes()'));
  return watchFile(
    {
      path: () => (existsSync(`${file}-wal`) ? `${file}-wal` : file),
      signature: () => connection.ifFree(() => `${statements.value('PRAGMA data_version')} ${own()}`),
    },
    listener,
  );
}
