import { OptionError } from '../errors.js';
import type { Counter } from '../queue/counter.js';
import { type QueueScope, queueOf } from '../queue/job-filter.js';
import type { Limit, Rate } from '../store/control.js';
import { checkBoolean, checkInteger, checkKeys, checkName } from '../values/checks.js';
import { type Duration, parsePositiveDuration } from '../values/duration.js';
import { listLimits, type Scope, setLimit } from './settings.js';

/** What a limit applies to. With neither `group` nor `eachGroup`, it is the whole queue. */
export interface LimitScope extends QueueScope {
  /** This group. Each value that it sets goes over that of `eachGroup`. */
  group?: string | undefined;
  /** Every group by itself. */
  eachGroup?: boolean | undefined;
}

/** At most `max` in any stretch of time of the length `per`. */
export interface RateOptions {
  max: number;
  per: Duration;
}

/** The limits themselves. They hold over all workers together. */
export interface LimitValues {
  /** The most jobs running at once. A group with 1 runs in order, through retries. */
  concurrency?: number | undefined;
  /** The most attempts that start. */
  rate?: RateOptions | undefined;
  /** A group's share of the turns, a whole number from 1 to 1,000. Default 1. */
  weight?: number | undefined;
}

/** A limit with its scope, as `set` takes it and `list` gives it. */
export interface LimitOptions extends LimitScope, LimitValues {}

const SCOPE_KEYS = ['queue', 'group', 'eachGroup'];
const MAX_WEIGHT = 1000;

export const LIMIT_KEYS = ['concurrency', 'rate', 'weight'] as const satisfies (keyof LimitValues)[];

/** The stored limits of a queue and its groups. A change reaches running workers, and jobs already added. */
export class Limits {
  readonly #engine: Counter['engine'];
  readonly #queue: string;

  /** @internal */
  constructor({ engine, queue }: Counter) {
    this.#engine = engine;
    this.#queue = queue;
  }

  /** Sets the limits of a scope, in place of those it had. Setting the same again costs one read. */
  async set(options: LimitOptions): Promise<void> {
    checkKeys('limits.set', options, [...SCOPE_KEYS, ...LIMIT_KEYS]);
    const [scope, limit] = [readScope(options), readLimit(options)];
    if (Object.keys(limit).length === 0) {
      throw new OptionError(
        'limits.set needs "concurrency", "rate" or "weight". To lift a limit, use limits.remove.',
      );
    }
    if (scope === 'queue' && limit.weight !== undefined) {
      throw new OptionError('"weight" shares a queue among its groups. Give "group" or "eachGroup" with it.');
    }
    await setLimit(await this.#engine(), queueOf(options, this.#queue), scope, limit);
  }

  /** Every limit: that of the queue, that of `eachGroup`, and those of single groups. */
  async list(options: QueueScope = {}): Promise<LimitOptions[]> {
    checkKeys('limits.list', options, ['queue']);
    return (await listLimits(await this.#engine(), queueOf(options, this.#queue))).map(
      ([scope, { rate, ...others }]) => ({
        ...(typeof scope === 'object' ? scope : scope === 'eachGroup' && { eachGroup: true }),
        ...others,
        ...(rate && { rate: { max: rate.max, per: { ms: rate.perMs } } }),
      }),
    );
  }

  /** Lifts the limits of a scope, and resolves to whether it had any. */
  async remove(scope: LimitScope = {}): Promise<boolean> {
    checkKeys('limits.remove', scope, SCOPE_KEYS);
    const checked = readScope(scope);
    return setLimit(await this.#engine(), queueOf(scope, this.#queue), checked, undefined);
  }
}

/** Checks the values of a limit. Those that are not given are absent. */
export function readLimit({ concurrency, rate, weight }: LimitValues): Limit {
  return {
    ...(concurrency !== undefined && { concurrency: checkInteger('concurrency', concurrency, 1) }),
    ...(rate !== undefined && { rate: readRate('rate', rate) }),
    ...(weight !== undefined && { weight: checkInteger('weight', weight, 1, MAX_WEIGHT) }),
  };
}

export function readRate(option: string, rate: RateOptions): Rate {
  checkKeys(`"${option}"`, rate, ['max', 'per']);
  return {
    max: checkInteger(`${option}.max`, rate.max, 1),
    perMs: parsePositiveDuration(`${option}.per`, rate.per),
  };
}

function readScope(scope: LimitScope): Scope {
  const isEach = checkBoolean('eachGroup', scope.eachGroup ?? false);
  if (isEach && scope.group !== undefined) throw new OptionError('Give "group" or "eachGroup", not both.');
  if (isEach) return 'eachGroup';
  // A group that came out `undefined` must not turn a tenant's limit into the whole queue's.
  return 'group' in scope ? { group: checkName('group', scope.group) } : 'queue';
}
