import { jsonOrText } from '../plain/envelope.js';
import { siblingUrl } from './address.js';
import { MAX_BYTES } from './batcher.js';
import type { Mailbox } from './mailbox.js';

/** The settings that a queue has in SQS. */
export interface Policy {
  readonly maxBytes: number;
  readonly retentionMs: number;
  /** A message that was received this often is moved by SQS itself, in place of its next delivery. */
  readonly maxReceives: number;
  /** Where it is moved to. */
  readonly redriveUrl: string | undefined;
}

const DEFAULT_RETENTION_SECONDS = 4 * 86_400;

export async function readPolicy(mailbox: Mailbox): Promise<Policy> {
  const found = await mailbox.attributes('MaximumMessageSize', 'MessageRetentionPeriod', 'RedrivePolicy');
  const { deadLetterTargetArn: arn, maxReceiveCount } = Object(jsonOrText(found.RedrivePolicy ?? ''));
  const hasRedrive = typeof arn === 'string';
  return {
    maxBytes: Number(found.MaximumMessageSize) || MAX_BYTES,
    retentionMs: (Number(found.MessageRetentionPeriod) || DEFAULT_RETENTION_SECONDS) * 1000,
    // SQS takes 10 where a policy names no count.
    maxReceives: hasRedrive ? Number(maxReceiveCount) || 10 : Infinity,
    redriveUrl: hasRedrive ? siblingUrl(mailbox.url, arn) : undefined,
  };
}
