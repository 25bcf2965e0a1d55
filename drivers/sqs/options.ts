import { OptionError } from '../../src/errors.js';
import type { JobName, PayloadField, PayloadOf } from '../../src/queue/job-map.js';
import { checkFunction, wrong } from '../../src/values/checks.js';
import { whichOf } from '../../src/values/url.js';
import { type Address, readAddress } from './address.js';

/** The part of an `SQSClient` that jobmap uses, so that the SDK's types need not be installed. */
export interface SqsClientLike {
  send(command: never, options: never): Promise<unknown>;
}

/** A message that jobmap did not write. */
export interface ForeignMessage {
  readonly id: string;
  /** As SQS delivered it. */
  readonly body: string;
  /** The body, parsed if it is JSON. Of an SNS notification, the message that was published, parsed likewise. */
  readonly data: unknown;
  /** The message attributes that are text or numbers, with those of an SNS notification. */
  readonly attributes: Readonly<Record<string, string>>;
  /** The topic of an SNS notification. */
  readonly topicArn: string | undefined;
}

/** Makes a job of a message. `null` says that it needs no job, and deletes it; a throw makes it a dead letter. */
export type Decode<Jobs> = (
  message: ForeignMessage,
) => { [Name in JobName<Jobs>]: { name: Name } & PayloadField<PayloadOf<Jobs, Name>> }[JobName<Jobs>] | null;

/** The settings of an SQS queue. */
export interface SqsSettings<Jobs> {
  /** The queue for jobs that have failed for good. Default: the one in this queue's redrive policy. */
  deadLetterUrl?: string | undefined;
  /** Reads messages that other producers wrote. Without it they are dead letters. */
  decode?: Decode<Jobs> | undefined;
}

/** Where an SQS queue is. Give `queueUrl` or `url`, which mean the same. */
export interface SqsSource {
  /** The queue's URL. For a host that is not AWS, `sqs+http://HOST/ACCOUNT/NAME?region=REGION`. */
  queueUrl?: string | undefined;
  url?: string | undefined;
  /** Your own `SQSClient`, which the queue never closes. Default: one for the URL's region. */
  client?: SqsClientLike | undefined;
}

export const SQS_OPTIONS = ['url', 'queueUrl', 'client', 'deadLetterUrl', 'decode'] as const;

/** Those options, checked. */
export interface SqsTarget {
  readonly address: Address;
  readonly deadLetters: Address | undefined;
  readonly client: SqsClientLike | undefined;
  readonly decode: ((message: ForeignMessage) => unknown) | undefined;
}

export function readTarget<Jobs>(options: SqsSource & SqsSettings<Jobs>): SqsTarget {
  const { client, deadLetterUrl, decode } = options;
  const key = whichOf(options, ['queueUrl', 'url']);
  const address = readAddress(key, options[key]);
  const deadLetters = deadLetterUrl === undefined ? undefined : readAddress('deadLetterUrl', deadLetterUrl);
  if (deadLetters?.url === address.url)
    throw new OptionError('"deadLetterUrl" must be another queue than this one.');
  if (client !== undefined && typeof client?.send !== 'function')
    throw wrong('client', 'an SQSClient of @aws-sdk/client-sqs', typeof client);
  if (decode !== undefined) checkFunction('decode', decode);
  return { address, deadLetters, client, decode };
}
