/**
 * A queue in a folder of plain files, with no native dependency.
 *
 * @module jobmap/file
 */
import type { UntypedJobs } from '../../src/queue/job-map.js';
import type { JobOptions } from '../../src/queue/job-options.js';
import type { StoreQueueOptions } from '../../src/queue/store-options.js';
import { StoreQueue } from '../../src/queue/store-queue.js';
import { type FileSettings, type FileSource, file } from './back-end.js';

export type { FileSettings, FileSource };

/** The options of a {@link FileQueue}. */
export interface FileQueueOptions<Jobs> extends StoreQueueOptions<Jobs>, FileSettings, FileSource {}

/** A queue in a folder, which many queues and many processes on one host may share. */
export class FileQueue<Jobs = UntypedJobs> extends StoreQueue<Jobs, JobOptions> {
  constructor(options: FileQueueOptions<NoInfer<Jobs>>) {
    super(file, options);
  }
}
