import type { Driver } from '../store/driver.js';
import { wrong } from '../values/checks.js';
import type { Job } from '../worker/job.js';
import type { Counter } from './counter.js';
import type { Setup } from './queue-options.js';

/** What the parts of jobmap that are given a queue, such as the server, may use of its inside. */
export interface Backstage extends Pick<Counter, 'submit'> {
  readonly setup: Setup;
  /** Gives no promise once the driver is open. */
  driver(): Promise<Driver> | Driver;
  handlerOf(name: string): ((job: Job) => unknown) | undefined;
  /** Runs the jobs of another driver with the queue's handlers. */
  drainFrom(driver: Driver, concurrency: number, timeUp: AbortSignal): Promise<void>;
}

/** The same in every copy of jobmap: the command is an ES module, and may be given a CommonJS module's queue. */
const BACKSTAGE = Symbol.for('jobmap.backstage');

export function openBackstage(queue: object, backstage: Backstage): void {
  Object.defineProperty(queue, BACKSTAGE, { value: backstage });
}

export function isQueue(value: unknown): boolean {
  return BACKSTAGE in Object(value);
}

export function backstageOf(queue: unknown): Backstage {
  const backstage = (queue as { [BACKSTAGE]?: Backstage } | null)?.[BACKSTAGE];
  if (!backstage) throw wrong('queue', 'a queue, such as createQueue makes', typeof queue);
  return backstage;
}
