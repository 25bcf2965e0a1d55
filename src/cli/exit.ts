import { messageOf, type QueueError, type QueueErrorCode } from '../errors.js';

/** The exit codes, apart from 0. */
export const EXIT = { failed: 1, usage: 2, notFound: 3, store: 4 } as const;

/** Ends a command with a message and an exit code. */
export class Failure extends Error {
  readonly exitCode: number;

  constructor(kind: keyof typeof EXIT, message: string) {
    super(message);
    this.exitCode = EXIT[kind];
  }
}

// biome-ignore format: compact
const USAGE_CODES: readonly QueueErrorCode[] = [
  'INVALID_OPTION', 'UNSUPPORTED', 'UNSTORABLE_VALUE', 'TOO_LARGE', 'SCHEMA_MISMATCH',
];

/** Errors are known by their codes, since a user's module may have its own copy of jobmap. */
export function explain(error: unknown): { message: string; exitCode: number } {
  if (error instanceof Failure) return error;
  const { code, retryable, stack } = Object(error) as QueueError;
  const message = messageOf(error);
  if (retryable === undefined) return { message: stack ?? message, exitCode: EXIT.failed };
  if (code === 'STORE_NOT_MIGRATED') {
    const advice = 'If --url and --namespace are right, "jobmap migrate" sets the store up.';
    return { message: `${message} ${advice}`, exitCode: EXIT.store };
  }
  if (String(code).startsWith('STORE_')) return { message, exitCode: EXIT.store };
  return { message, exitCode: USAGE_CODES.includes(code) ? EXIT.usage : EXIT.failed };
}
