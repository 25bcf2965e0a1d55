import type { SQSHandler } from 'aws-lambda';
import { createLambdaHandler, SqsQueue } from 'jobmap/sqs';
import { defaults, handlers } from './handlers.js';
import type { ShopJobs } from './jobs.js';

const queue = new SqsQueue<ShopJobs>({ url: process.env.JOBMAP_URL, defaults }).setHandlers(handlers);

// template.yaml turns on ReportBatchItemFailures for this function's event source.
export const handler: SQSHandler = createLambdaHandler(queue, { reportBatchItemFailures: true });
