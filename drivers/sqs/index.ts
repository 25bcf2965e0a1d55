/**
 * A queue on Amazon SQS, on @aws-sdk/client-sqs, and its consumer for AWS Lambda.
 *
 * @module jobmap/sqs
 */
export { PartialAddError } from '../plain/partial-add.js';
export { createLambdaHandler, type LambdaContext, type LambdaHandler, type LambdaOptions } from './lambda.js';
export type { LambdaEvent, LambdaRecord } from './lambda-event.js';
export type { Decode, ForeignMessage, SqsClientLike, SqsSettings, SqsSource } from './options.js';
export { type SqsDeadLetters, type SqsJobOptions, SqsQueue, type SqsQueueOptions } from './sqs-queue.js';
