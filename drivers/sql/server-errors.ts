import { messageOf, StoreError, type StoreErrorCode } from '../../src/errors.js';

/** What a failure is to the queue, and what to do about it. */
export type Fault = readonly [code: StoreErrorCode, remedy: string];

/** The failures that SQL servers have in common. */
export const FAULTS = {
  unreachable: ['STORE_UNAVAILABLE', 'Check that it is up and can be reached.'],
  untrusted: [
    'STORE_UNAVAILABLE',
    "If its certificate is from a private authority, name that one's file in NODE_EXTRA_CA_CERTS. Check the URL's host too.",
  ],
  crowded: ['STORE_UNAVAILABLE', 'Raise its limit on connections, or use fewer.'],
  readOnly: ['STORE_UNAVAILABLE', 'Connect to the primary, or wait for the failover to end.'],
  contended: ['STORE_UNAVAILABLE', 'Another transaction was in the way. Try again.'],
  full: ['STORE_FULL', 'Give it more disk or memory, or purge finished jobs.'],
  corrupt: ['STORE_CORRUPT', 'Repair the tables, or restore them from a backup.'],
  credentials: ['STORE_REFUSED', 'Check the user and the password.'],
  noDatabase: ['STORE_REFUSED', 'Create the database, or correct its name.'],
  forbidden: [
    'STORE_REFUSED',
    'Grant the privilege. A user that may not create tables needs migrationSql() applied for it first.',
  ],
  other: ['STORE_REFUSED', 'Were the tables changed, or are their names in use? Try another "namespace".'],
} as const satisfies Record<string, Fault>;

export function serverError(server: string, [code, remedy]: Fault, cause: unknown): StoreError {
  // A connection refused at several addresses has a code and no message.
  const reason = messageOf(cause) || String(Object(cause).code);
  return new StoreError(code, `${server} failed: ${reason.replace(/\.$/, '')}. ${remedy}`, { cause });
}
