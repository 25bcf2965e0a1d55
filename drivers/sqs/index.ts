/**
 * A queue on Amazon SQS, on @aws-sdk/client-sqs, and its consumer for AWS Lambda.
 *
 * @module jobmap/sqs
 */
import type { UntypedJobs } from '../../src/queue/job-map.js';
import { SqsDriver } from './sqs-driver.js';
import { SqsQueueBase, type SqsQueueOptions } from './sqs-queue.js';

export { PartialAddError } from '../plain/partial-add.js';
export type { PlainDefaults } from '../plain/plain-queue.js';
export { createLambdaHandler, type LambdaContext, type LambdaHandler, type LambdaOptions } from './lambda.js';
export type { LambdaEvent, LambdaRecord } from './lambda-event.js';
export type { Decode, ForeignMessage, SqsClientLike, SqsSettings, SqsSource } from './options.js';
export type { SqsDeadLetters, SqsJobOptions, SqsQueueOptions } from './sqs-queue.js';

/** A queue on Amazon SQS, standard or FIFO. */
export class SqsQueue<Jobs = UntypedJobs> extends SqsQueueBase<Jobs> {
  constructor(options: SqsQueueOptions<NoInfer<Jobs>>) {
    // Behind an `import()`, the driver would add 3 kB of wrappers to a Lambda bundle.
    super(options, SqsDriver.open);
  }
}
