import type { Driver } from '../store/driver.js';
import { wrong } from '../values/checks.js';
import type { Counter } from './counter.js';
import type { Setup } from './queue-options.js';

/** What the parts of jobmap that are given a queue, such as the server, may use of its inside. */
export interface Backstage extends Pick<Counter, 'submit'> {
  readonly setup: Setup;
  /** Gives no promise once the driver is open. */
  driver(): Promise<Driver> | Driver;
  /** Runs the jobs of another driver with the queue's handlers. */
  drainFrom(driver: Driver, concurrency: number, timeUp: AbortSignal): Promise<void>;
}

const backstages = new WeakMap<object, Backstage>();

export function openBackstage(queue: object, backstage: Backstage): void {
  backstages.set(queue, backstage);
}

export function backstageOf(queue: unknown): Backstage {
  const backstage = backstages.get(queue as object);
  if (!backstage) throw wrong('queue', 'a queue, such as createQueue makes', typeof queue);
  return backstage;
}
