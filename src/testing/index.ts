/**
 * A queue for your tests, with assertions and a clock. It works with any test runner.
 *
 * @module jobmap/testing
 */
import type { UntypedJobs } from '../queue/job-map.js';
import { TestQueue, type TestQueueOptions } from './test-queue.js';

export type { Expectation, JobMatch, Pattern } from './matching.js';
export type { MadeUpJob } from './perform.js';
export { type TestClock, TestQueue, type TestQueueOptions } from './test-queue.js';

/** Makes a {@link TestQueue}. It holds nothing open, so it need not be closed. */
export function createTestQueue<Jobs = UntypedJobs>(
  options: TestQueueOptions<NoInfer<Jobs>> = {},
): TestQueue<Jobs> {
  return new TestQueue<Jobs>(options);
}
