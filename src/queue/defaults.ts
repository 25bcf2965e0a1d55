import type { NewJob } from '../store/driver.js';
import { DEFAULT_TTR_MS, encodeData } from '../store/job-data.js';
import { checkKeys, checkName, checkObject } from '../values/checks.js';
import type { Codec } from '../values/codec.js';
import type { JobName } from './job-map.js';
import {
  type BackoffFunction,
  DEFAULTABLE_OPTIONS,
  type DefaultJobOptions,
  type JobOptions,
  type JobPlan,
  overlay,
  planJob,
} from './job-options.js';

/** Default job options, overall and for each job name. */
export interface JobDefaults<Jobs> extends DefaultJobOptions {
  /** These go over the overall ones. */
  byName?: { [Name in JobName<Jobs>]?: DefaultJobOptions } | undefined;
}

/** All of a new job but its identity and payload. */
export type Placement = Omit<NewJob, 'id' | 'name' | 'payload'>;

/** The defaults that hold for one job name, checked once. */
export interface NameDefaults {
  readonly options: JobOptions;
  readonly isEmpty: boolean;
  readonly plan: JobPlan;
  /** For a job that brings no options of its own. */
  readonly placement: Placement;
  readonly backoffFunction: BackoffFunction | undefined;
}

/** A queue's `defaults`. */
export class Defaults {
  readonly longestTtrMs: number;
  readonly #queue: string;
  readonly #codec: Codec;
  readonly #overall: NameDefaults;
  readonly #byName = new Map<string, NameDefaults>();

  constructor(defaults: JobDefaults<Record<string, unknown>>, queue: string, codec: Codec) {
    this.#queue = queue;
    this.#codec = codec;
    checkKeys('"defaults"', defaults, [...DEFAULTABLE_OPTIONS, 'byName']);
    const { byName = {}, ...overall } = defaults;
    checkObject('"defaults.byName"', byName);
    this.#overall = this.#resolve(overall);
    for (const [name, options = {}] of Object.entries(byName)) {
      checkKeys(`"defaults.byName.${checkName('defaults.byName', name)}"`, options, DEFAULTABLE_OPTIONS);
      this.#byName.set(name, this.#resolve(overlay(overall, options)));
    }
    const all = [this.#overall, ...this.#byName.values()];
    this.longestTtrMs = Math.max(...all.map(({ plan }) => plan.spec.ttrMs ?? DEFAULT_TTR_MS));
  }

  of(name: string): NameDefaults {
    return this.#byName.get(name) ?? this.#overall;
  }

  /** Checks a job's own options, and fills in the rest. */
  place(name: string, options: JobOptions): Placement {
    const defaults = this.of(name);
    return this.#placementOf(
      planJob(defaults.isEmpty ? options : overlay(defaults.options, options), this.#codec),
    );
  }

  #resolve({ backoff, ...others }: DefaultJobOptions): NameDefaults {
    const isFunction = typeof backoff === 'function';
    const options = { ...others, backoff: isFunction ? undefined : backoff };
    const plan = planJob(options, this.#codec);
    return {
      options,
      isEmpty: Object.values(options).every((value) => value === undefined),
      plan,
      placement: this.#placementOf(plan),
      backoffFunction: isFunction ? backoff : undefined,
    };
  }

  #placementOf({ queue = this.#queue, priority, delayMs, runAt, unique, spec }: JobPlan): Placement {
    return { queue, priority, delayMs, runAt, unique, spec: encodeData(spec) };
  }
}
