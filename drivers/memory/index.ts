/**
 * A queue in this process's memory.
 *
 * @module jobmap/memory
 */
import type { UntypedJobs } from '../../src/queue/job-map.js';
import type { JobOptions } from '../../src/queue/job-options.js';
import type { StoreQueueOptions } from '../../src/queue/store-options.js';
import { StoreQueue } from '../../src/queue/store-queue.js';
import { memory } from './back-end.js';

/** The options of a {@link MemoryQueue}. */
export interface MemoryQueueOptions<Jobs> extends StoreQueueOptions<Jobs> {
  url?: 'memory:';
}

/** A queue for tests and scripts. It serializes like the others, and its jobs end with the object. */
export class MemoryQueue<Jobs = UntypedJobs> extends StoreQueue<Jobs, JobOptions> {
  constructor(options: MemoryQueueOptions<NoInfer<Jobs>> = {}) {
    super(memory, options);
  }
}
