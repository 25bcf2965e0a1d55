import type { BackoffSpec } from '../store/job-data.js';

/** The rules for a job's failures. */
export interface RetryPolicy {
  readonly attempts: number;
  readonly nonRetryableErrors: readonly string[];
}

export const DEFAULT_ATTEMPTS = 5;
export const DEFAULT_BACKOFF: BackoffSpec = {
  type: 'exponential',
  delayMs: 1000,
  maxMs: 300_000,
  jitter: 0.25,
};

/** Whether a job gets another attempt after this one threw. */
export function shouldRetry(attempt: number, thrown: unknown, policy: RetryPolicy): boolean {
  const { retryable, name, code } = Object(thrown) as Record<string, unknown>;
  if (attempt >= policy.attempts || retryable === false) return false;
  // Many error classes never set `name`, and are known by their class name all the same.
  const labels = [name, Object(thrown).constructor?.name, typeof code === 'number' ? String(code) : code];
  const matches = (pattern: string, label: unknown): boolean =>
    label === pattern || (pattern.endsWith('.*') && String(label).startsWith(pattern.slice(0, -1)));
  return !policy.nonRetryableErrors.some((pattern) => labels.some((label) => matches(pattern, label)));
}

/** The wait after a failed attempt. `random` is from 0 to 1. */
export function backoffMs(
  { type, delayMs, maxMs, jitter, factor = 2 }: BackoffSpec,
  attempt: number,
  random: number,
): number {
  const growth = {
    fixed: 1,
    linear: attempt,
    exponential: factor ** (attempt - 1),
    polynomial: attempt ** factor,
  };
  const waitMs = Math.min(maxMs, delayMs * Math.min(growth[type], 2 ** 60)) * (1 + jitter * (2 * random - 1));
  return Math.min(maxMs, Math.round(waitMs));
}
