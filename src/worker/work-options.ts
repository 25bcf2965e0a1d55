import { OptionError } from '../errors.js';
import { checkInteger, checkKeys, checkNames } from '../values/checks.js';
import { type Duration, parsePositiveDuration } from '../values/duration.js';

/** The options of `run` and `drain`. */
export interface WorkOptions {
  /** How many jobs run at once. Default 1. */
  concurrency?: number | undefined;
  /** Queues of the namespace. A later one is served only when those before it have nothing due. Default: this queue. */
  queues?: readonly string[] | undefined;
  /**
   * How often an idle worker looks for jobs, behind the back end's own wake-ups. The wait doubles
   * from `min` (default `'50ms'`) to `max` (default `'1s'`), and starts over after work.
   */
  poll?: { min?: Duration | undefined; max?: Duration | undefined } | undefined;
  /** Aborting it is like calling `stop()`. */
  signal?: AbortSignal | undefined;
}

/** How a worker works, and when it ends by itself. */
export interface WorkPlan {
  readonly concurrency: number;
  readonly queues: readonly string[];
  readonly pollMinMs: number;
  readonly pollMaxMs: number;
  /** It ends when nothing is due. */
  readonly isDraining: boolean;
  /** It ends after one job, and a failure to reserve is its caller's. */
  readonly isSingle: boolean;
}

export const WORK_OPTIONS = [
  'concurrency',
  'queues',
  'poll',
  'signal',
] as const satisfies (keyof WorkOptions)[];

const MAX_QUEUES = 100;

export function planWork(
  options: WorkOptions,
  queue: string,
  mode: Pick<WorkPlan, 'isDraining' | 'isSingle'>,
): WorkPlan {
  const { concurrency = 1, queues = [queue], poll = {} } = options;
  const names = [...new Set(checkNames('queues', queues))];
  if (names.length === 0 || names.length > MAX_QUEUES) {
    throw new OptionError(`"queues" must name from 1 to ${MAX_QUEUES} queues, but it names ${names.length}.`);
  }
  checkKeys('"poll"', poll, ['min', 'max']);
  const maxMs = poll.max === undefined ? undefined : parsePositiveDuration('poll.max', poll.max);
  const pollMinMs =
    poll.min === undefined ? Math.min(50, maxMs ?? 50) : parsePositiveDuration('poll.min', poll.min);
  const pollMaxMs = maxMs ?? Math.max(1000, pollMinMs);
  if (pollMinMs > pollMaxMs) throw new OptionError('"poll.min" cannot be longer than "poll.max".');
  return {
    concurrency: checkInteger('concurrency', concurrency, 1),
    queues: names,
    pollMinMs,
    pollMaxMs,
    ...mode,
  };
}
