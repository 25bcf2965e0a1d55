import type { JobName, ResultOf } from '../queue/job-map.js';
import type { Queue } from '../queue/queue.js';
import { checkFunction, checkInteger, checkKeys, checkName } from '../values/checks.js';
import type { Execution } from './execution.js';
import type { Job, JobOf } from './job.js';

/** Runs the jobs of one name. What it returns is the job's result; what it throws fails the attempt. */
export type Handler<Jobs, Name extends JobName<Jobs>, Owner = Queue<Jobs>> = (
  job: JobOf<Jobs, Name>,
  queue: Owner,
) => Promise<ResultOf<Jobs, Name>> | ResultOf<Jobs, Name>;

/** A handler for every name of a JobMap. */
export type Handlers<Jobs, Owner = Queue<Jobs>> = { [Name in JobName<Jobs>]: Handler<Jobs, Name, Owner> };

/** The options of one handler. */
export interface HandlerOptions {
  /** The most jobs of this name that this queue object runs at once. Default: no limit of its own. */
  concurrency?: number | undefined;
}

/** The handler of a name, and its load. */
export interface Station {
  handle(job: Job, execution: Execution): unknown;
  limit: number;
  running: number;
  /** Jobs of this name are parked, and new ones must not pass them. */
  hasBacklog: boolean;
}

/** A station with a user's handler, which needs only the job. */
interface HandlerStation extends Station {
  handle(job: Job): unknown;
}

/** Where a worker finds handlers. */
export interface Stations {
  /** The most jobs that the handlers can run at once. */
  readonly capacity: number;
  get(name: string): Station | undefined;
}

/** The handlers set on a queue. */
export class HandlerTable implements Stations {
  /** Set by `throttle`. */
  ceiling = Infinity;
  readonly #stations = new Map<string, HandlerStation>();
  #sumOfLimits = 0;

  get capacity(): number {
    return Math.min(this.#sumOfLimits, this.ceiling);
  }

  get(name: string): HandlerStation | undefined {
    return this.#stations.get(name);
  }

  /** Sets all of the handlers, or none if one is wrong. */
  set(handlers: readonly [string, unknown][], options: HandlerOptions, queue: unknown): void {
    checkKeys('setHandler', options, ['concurrency']);
    const limit =
      options.concurrency === undefined ? Infinity : checkInteger('concurrency', options.concurrency, 1);
    for (const [name, handler] of handlers) checkFunction(`handler of ${checkName('name', name)}`, handler);
    for (const [name, handler] of handlers) {
      const handle = (job: Job): unknown => (handler as (job: Job, queue: unknown) => unknown)(job, queue);
      const station = this.#stations.get(name) ?? { handle, limit, running: 0, hasBacklog: false };
      this.#stations.set(name, Object.assign(station, { handle, limit }));
    }
    this.#sumOfLimits = [...this.#stations.values()].reduce((sum, station) => sum + station.limit, 0);
  }
}
