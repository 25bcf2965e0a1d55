import type { Counter } from '../queue/counter.js';
import type { JobName, PayloadField, PayloadOf, UntypedJobs } from '../queue/job-map.js';
import type { JobOptions } from '../queue/job-options.js';
import type { Draft } from '../store/draft.js';
import type { NewJob } from '../store/driver.js';
import type { StoredRecord } from '../store/store.js';
import { checkChoice, checkKeys, checkName } from '../values/checks.js';
import type { Duration } from '../values/duration.js';
import { addTick, type Schedule, saveSchedule, scheduleKind, scheduleOf, watchedBy } from './ticker.js';
import { readTiming, type Timing, ticksOf } from './timing.js';

// biome-ignore format: compact
const JOB_KEYS = [
  'ttr', 'priority', 'attempts', 'backoff', 'nonRetryableErrors', 'group', 'meta', 'tags',
] as const satisfies (keyof JobOptions)[];

/** Bounds the record of a schedule that is only ever run by hand. */
const MAX_EARLIER = 100;

/** When a schedule ticks. */
export type ScheduleTiming =
  | {
      /** Five fields, six with seconds first, or `@hourly`, `@daily` and the like. */
      cron: string;
      /** An IANA time zone. Default `'UTC'`. */
      timezone?: string | undefined;
      every?: never;
    }
  | {
      /** A fixed interval. The first tick comes this long after the schedule is first set. */
      every: Duration;
      cron?: never;
      timezone?: never;
    };

/** What a schedule does about ticks that do not go as planned, and the options of its jobs. */
export interface SchedulePolicy extends Pick<JobOptions, (typeof JOB_KEYS)[number]> {
  /** Which of the ticks that passed while no worker was up still make a job. Default `'latest'`. */
  missed?: 'skip' | 'latest' | 'all' | undefined;
  /** `'skip'` makes no job while the last one has not ended, and `'replace'` cancels that one. Default `'allow'`. */
  overlap?: 'skip' | 'allow' | 'replace' | undefined;
}

/** A schedule, as `list` gives it. Checking `name` narrows `payload`. */
export type ScheduleInfo<Jobs = UntypedJobs> = {
  [Name in JobName<Jobs>]: {
    readonly id: string;
    readonly name: Name;
    readonly payload: PayloadOf<Jobs, Name>;
    readonly cron: string | undefined;
    readonly timezone: string | undefined;
    readonly every: { readonly ms: number } | undefined;
    readonly missed: 'skip' | 'latest' | 'all';
    readonly overlap: 'skip' | 'allow' | 'replace';
    readonly paused: boolean;
    readonly nextRunAt: Date | undefined;
    /** The tick of its latest job. */
    readonly lastRunAt: Date | undefined;
    readonly lastJobId: string | undefined;
  };
}[JobName<Jobs>];

/** The stored schedules of a queue. Its workers make their jobs, and no leader is needed. */
export class Schedules<Jobs = UntypedJobs> {
  readonly #counter: Counter;

  /** @internal */
  constructor(counter: Counter) {
    this.#counter = counter;
  }

  /** Stores a schedule. Setting it again keeps its pause, and its next tick unless the timing has changed. */
  set<Name extends JobName<Jobs>>(
    id: string,
    schedule: { name: Name } & PayloadField<PayloadOf<Jobs, Name>> & ScheduleTiming & SchedulePolicy,
  ): Promise<void>;
  async set(id: string, options: { name: string } & ScheduleTiming & SchedulePolicy): Promise<void> {
    checkName('id', id);
    checkKeys('schedules.set', options, [
      'cron',
      'every',
      'timezone',
      'name',
      'payload',
      'missed',
      'overlap',
      ...JOB_KEYS,
    ]);
    const { cron, every, timezone, missed = 'latest', overlap = 'allow', ...request } = options;
    const timing = readTiming({ cron, every, timezone });
    const policy = {
      missed: checkChoice('missed', missed, ['skip', 'latest', 'all']),
      overlap: checkChoice('overlap', overlap, ['skip', 'allow', 'replace']),
    };
    const push = async ([template]: readonly NewJob[]): Promise<void> => {
      const { id: _, ...job } = template as NewJob;
      await this.#change(id, (old, { now }) => {
        const keepsCursor =
          old && (old.nextAt === undefined || JSON.stringify(old.timing) === JSON.stringify(timing));
        return {
          timing,
          job,
          ...policy,
          nextAt: keepsCursor ? old.nextAt : firstTick(timing, now),
          last: old?.last,
          earlier: old?.earlier,
        };
      });
    };
    await this.#counter.submit([request], { source: 'schedule', push });
  }

  /** Every schedule of the queue, by id. */
  async list(): Promise<ScheduleInfo<Jobs>[]> {
    const { link } = await this.#counter.engine();
    return (await link.allRecords(scheduleKind(this.#counter.queue))).map((record) => this.#describe(record));
  }

  /** The schedule, or `null` if there is none. */
  async get(id: string): Promise<ScheduleInfo<Jobs> | null> {
    const record = await this.#read(id);
    return record ? this.#describe(record) : null;
  }

  /** Removes a schedule, but not the jobs it made. Like the calls below, it resolves to whether there was one. */
  async remove(id: string): Promise<boolean> {
    const { committer } = await this.#counter.engine();
    for (;;) {
      const record = await this.#read(id);
      if (!record) return false;
      if (await committer.commit({ writes: [{ ...record, op: 'drop' }] })) return true;
    }
  }

  /** Makes no more jobs until `resume`. The ticks in between do not count as missed. */
  pause(id: string): Promise<boolean> {
    return this.#change(id, (old) => old && { ...old, nextAt: undefined });
  }

  resume(id: string): Promise<boolean> {
    return this.#change(
      id,
      (old, { now }) => old && { ...old, nextAt: old.nextAt ?? firstTick(old.timing, now) },
    );
  }

  /** Makes a job now, even while paused, and leaves the next tick as it is. Resolves to its id, or to `null`. */
  async runNow(id: string): Promise<string | null> {
    let last: Schedule['last'];
    await this.#change(id, (old, draft) => {
      last = old && addTick(draft, id, old, draft.now);
      return old && { ...old, last, earlier: watchedBy(old).slice(-MAX_EARLIER) };
    });
    return last?.jobId ?? null;
  }

  async #read(id: string): Promise<StoredRecord | undefined> {
    checkName('id', id);
    return (await this.#counter.engine()).link.getRecord(scheduleKind(this.#counter.queue), id);
  }

  async #change(
    id: string,
    change: (old: Schedule | undefined, draft: Draft) => Schedule | undefined,
  ): Promise<boolean> {
    for (;;) {
      const record = await this.#read(id);
      const { clerk } = await this.#counter.engine();
      const draft = clerk.draft();
      const schedule = change(record && scheduleOf(record), draft);
      if (!schedule || JSON.stringify(schedule) === record?.value) return schedule !== undefined;
      saveSchedule(draft, { queue: this.#counter.queue, id, record }, schedule);
      if (await clerk.leave(draft)) return true;
    }
  }

  #describe(record: StoredRecord): ScheduleInfo<Jobs> {
    const { timing, job, missed, overlap, nextAt, last } = scheduleOf(record);
    const info: ScheduleInfo = {
      id: record.key,
      name: job.name,
      payload: this.#counter.codec.decode('payload', job.payload),
      cron: 'cron' in timing ? timing.cron : undefined,
      timezone: 'cron' in timing ? timing.timezone : undefined,
      every: 'everyMs' in timing ? { ms: timing.everyMs } : undefined,
      missed,
      overlap,
      paused: nextAt === undefined,
      nextRunAt: nextAt === undefined ? undefined : new Date(nextAt),
      lastRunAt: last && new Date(last.at),
      lastJobId: last?.jobId,
    };
    return info as ScheduleInfo<Jobs>;
  }
}

function firstTick(timing: Timing, now: number): number {
  return ticksOf(timing, now).after(now);
}
