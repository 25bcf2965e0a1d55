import {
  DuplicateJobError,
  JobNotFoundError,
  OptionError,
  QueueError,
  type QueueErrorCode,
  RateLimitError,
  SchemaError,
  type SchemaIssue,
  SerializationError,
  StoreError,
  type StoreErrorCode,
  UnsupportedError,
} from '../../src/errors.js';
import type { WireError } from './wire.js';

export function unavailable(why: string): StoreError {
  return new StoreError(
    'STORE_UNAVAILABLE',
    `The job server ${why}. Check that it is up and can be reached.`,
  );
}

/** The error that the same call would have thrown on the server. A proxy's answer has no `error`. */
export function revive(status: number, error: WireError | undefined): QueueError {
  const { message = `It answered with status ${status}`, details = {} } = error ?? {};
  const code = details.jobmap_code as QueueErrorCode | undefined;
  if (code && code !== 'QUEUE_CLOSED') return Object.assign(errorOf(code, message, details), { message });
  if (status >= 500 || status === 408 || status === 429) return unavailable(`answered with status ${status}`);
  if (status === 413) return new SerializationError('TOO_LARGE', `${message} Split the call.`);
  if (status === 400 && error) return new OptionError(message);
  const remedy =
    status === 401 || status === 403 ? 'Check "token".' : 'Check that "url" is that of a jobmap server.';
  return new StoreError(
    'STORE_REFUSED',
    `The job server refused the call: ${message.replace(/\.$/, '')}. ${remedy}`,
  );
}

function errorOf(
  code: QueueErrorCode,
  message: string,
  details: NonNullable<WireError['details']>,
): QueueError {
  if (code.startsWith('STORE_')) return new StoreError(code as StoreErrorCode, message);
  switch (code) {
    case 'INVALID_OPTION':
      return new OptionError(message);
    case 'UNSUPPORTED':
      return new UnsupportedError(message);
    case 'TOO_LARGE':
    case 'UNREADABLE_JOB':
    case 'UNSTORABLE_VALUE':
      return new SerializationError(code, message);
    case 'SCHEMA_MISMATCH':
      return new SchemaError('', details.issues as SchemaIssue[]);
    case 'DUPLICATE_JOB':
      return new DuplicateJobError(details.unique_key as string, details.existing_job_id as string);
    case 'RATE_LIMITED':
      return new RateLimitError(message, details.retry_after_ms as number);
    case 'JOB_NOT_FOUND':
      return new JobNotFoundError(details.resource_id as string);
    default:
      return new QueueError(code, message);
  }
}
