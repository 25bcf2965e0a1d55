import { QueueError } from '../../errors.js';

/** A call was not made, because its breaker is open. A handler that lets this escape uses no attempt. */
export class CircuitOpenError extends QueueError {
  override name = 'CircuitOpenError';
  readonly breaker: string;
  /** How long to wait before calling again, in milliseconds. */
  readonly retryAfter: number;

  constructor(breaker: string, retryAfter: number) {
    super('CIRCUIT_OPEN', `The circuit breaker "${breaker}" is open. Try again in ${retryAfter} ms.`, {
      retryable: true,
    });
    this.breaker = breaker;
    this.retryAfter = retryAfter;
  }
}

const MAX_CAUSES = 10;

/** The refusal of an open breaker, if that is what was thrown or is among its causes. */
export function refusalIn(thrown: unknown): CircuitOpenError | undefined {
  for (let error = thrown, depth = 0; error && depth < MAX_CAUSES; error = (error as Error).cause, depth++)
    if (error instanceof CircuitOpenError) return error;
  return undefined;
}
