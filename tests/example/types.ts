// Compiled by example.test.ts: what SQS and a DatabaseAdapter cannot do is a compile error.
import type { SQSClient } from '@aws-sdk/client-sqs';
import type { SQSHandler } from 'aws-lambda';
import { createQueue } from 'jobmap';
import { type DatabaseAdapter, DbQueue } from 'jobmap/db';
import { createLambdaHandler, SqsQueue } from 'jobmap/sqs';

interface Jobs {
  mail: { to: string };
}

declare const client: SQSClient;
declare const adapter: DatabaseAdapter;
const payload = { to: 'a' };

const sqs = new SqsQueue<Jobs>({ client, queueUrl: '', decode: () => ({ name: 'mail', payload }) });
await sqs.addJob('mail', { payload, group: 'a', unique: 'key', delay: '1h' });
export const handlers: SQSHandler[] = [createLambdaHandler(sqs), createLambdaHandler(createQueue<Jobs>())];
// @ts-expect-error
await sqs.addJob('mail', { payload, priority: 1 });
// @ts-expect-error
await sqs.addJob('mail', { payload, unique: { key: 'key', onConflict: 'replace' } });
// @ts-expect-error
await sqs.addJobs([{ name: 'mail', payload }], { tx: {} });
// @ts-expect-error
await sqs.run({ queues: ['other'] });
// @ts-expect-error
await sqs.pause();
// @ts-expect-error
new SqsQueue<Jobs>({ queueUrl: '', defaults: { priority: 1 } });
// @ts-expect-error
new SqsQueue<Jobs>({ queueUrl: '', decode: () => ({ name: 'mail', payload: 1 }) });

const db = new DbQueue<Jobs>({ adapter });
await db.addJob('mail', { payload, priority: 1 });
// @ts-expect-error
await db.addJob('mail', { payload, unique: 'key' });
// @ts-expect-error
await db.getJob('1');
