import { QueueError } from '../../src/errors.js';

/** Some jobs of a call to `addJobs` were stored and others not, on a back end with no transactions. */
export class PartialAddError extends QueueError {
  override name = 'PartialAddError';
  /** The jobs to add again, by their place in the call. All others are stored. */
  readonly failures: readonly { readonly index: number; readonly error: QueueError }[];

  constructor(failures: PartialAddError['failures'], first: QueueError, count: number) {
    super(
      first.code,
      `${failures.length} of ${count} jobs were not added; "failures" lists them. The first: ${first.message}`,
      { cause: first, retryable: first.retryable },
    );
    this.failures = failures;
  }
}

/** Waits for every write of an add. If all fail it throws the first error, and if some do, a {@link PartialAddError}. */
export async function allStored<Value>(writes: readonly Promise<Value>[]): Promise<Value[]> {
  const failures = (await Promise.allSettled(writes)).flatMap((write, index) =>
    write.status === 'rejected' ? [{ index, error: write.reason as QueueError }] : [],
  );
  const first = failures[0]?.error;
  if (!first) return Promise.all(writes);
  throw failures.length === writes.length ? first : new PartialAddError(failures, first, writes.length);
}
