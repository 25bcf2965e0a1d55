import {
  DuplicateJobError,
  JobNotFoundError,
  QueueError,
  type QueueErrorCode,
  RateLimitError,
  SchemaError,
} from '../../errors.js';

/** For each status: the error's `type`, and what the caller can do about it. */
const KINDS = {
  400: ['validation_error', 'Correct the request. The API is described at /docs.'],
  401: ['authentication_error', 'Send a token as "Authorization: Bearer TOKEN".'],
  403: ['authorization_error', 'Check the token, and where the request comes from.'],
  404: ['not_found_error', 'Check the id or name. Finished jobs leave under the retention rules.'],
  405: ['validation_error', 'The API is described at /docs.'],
  409: ['conflict_error', 'Read the present state before trying again.'],
  413: ['validation_error', 'Send less in one request, or store large data elsewhere.'],
  422: ['validation_error', 'Correct the field that the message names.'],
  429: ['rate_limit_error', 'Try again after the time in Retry-After.'],
  500: ['server_error', "See the server's log."],
  503: ['server_error', 'Try again shortly.'],
} as const;

/** What a problem may carry besides its message. */
export interface ProblemExtras {
  readonly details?: Record<string, unknown> | undefined;
  readonly headers?: Record<string, string> | undefined;
}

/** A refusal, as the protocol words it. */
export class Problem extends Error {
  readonly status: keyof typeof KINDS;
  readonly code: string;
  readonly extras: ProblemExtras;

  constructor(status: Problem['status'], code: string, message: string, extras: ProblemExtras = {}) {
    super(message);
    this.status = status;
    this.code = code;
    this.extras = extras;
  }

  describe(): Record<string, unknown> {
    const { status, code, message, extras } = this;
    const [type, hint] = KINDS[status];
    const retryable = status >= 429;
    const { details } = extras;
    return { code, message, retryable, type, hint, details };
  }
}

export function invalid(message: string): Problem {
  return new Problem(400, 'invalid_request', message);
}

export function notFound(type: string, id: string): Problem {
  const shown = id.slice(0, 300);
  return new Problem(404, 'not_found', `There is no ${type} ${JSON.stringify(shown)}.`, {
    details: { resource_type: type, resource_id: shown },
  });
}

export function conflict(message: string, details?: Record<string, unknown>): Problem {
  return new Problem(409, 'conflict', message, { details });
}

const ANSWERS: Partial<Record<QueueErrorCode, readonly [Problem['status'], code: string]>> = {
  INVALID_OPTION: [400, 'invalid_request'],
  UNSUPPORTED: [400, 'unsupported'],
  UNSTORABLE_VALUE: [400, 'invalid_request'],
  SCHEMA_MISMATCH: [400, 'schema_validation'],
  JOB_DROPPED: [403, 'forbidden'],
  JOB_NOT_FOUND: [404, 'not_found'],
  WORKFLOW_NOT_FOUND: [404, 'not_found'],
  DUPLICATE_JOB: [409, 'duplicate'],
  INVALID_STATE: [409, 'conflict'],
  UNREADABLE_JOB: [409, 'conflict'],
  TOO_LARGE: [413, 'payload_too_large'],
  RATE_LIMITED: [429, 'rate_limited'],
  QUEUE_CLOSED: [503, 'backend_error'],
};

/** The answer to anything that was thrown. The text of an unexpected error stays on the server. */
export function problemOf(thrown: unknown): Problem {
  if (thrown instanceof Problem) return thrown;
  const answer =
    thrown instanceof QueueError &&
    (thrown.code.startsWith('STORE_') ? ([503, 'backend_error'] as const) : ANSWERS[thrown.code]);
  if (!answer) return new Problem(500, 'backend_error', 'The server could not serve this request.');
  const details: Record<string, unknown> = { jobmap_code: thrown.code };
  if (thrown instanceof DuplicateJobError)
    Object.assign(details, { existing_job_id: thrown.existingId, unique_key: thrown.key });
  if (thrown instanceof JobNotFoundError)
    Object.assign(details, { resource_type: 'job', resource_id: thrown.jobId });
  if (thrown instanceof SchemaError) details.issues = thrown.issues;
  if (thrown instanceof RateLimitError) details.retry_after_ms = thrown.retryAfter;
  const waitMs = thrown instanceof RateLimitError ? thrown.retryAfter : 1000;
  const headers = answer[0] >= 429 ? { 'Retry-After': String(Math.ceil(waitMs / 1000)) } : undefined;
  return new Problem(...answer, thrown.message, { details, headers });
}
