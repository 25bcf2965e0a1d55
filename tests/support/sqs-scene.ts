import assert from 'node:assert/strict';
import { GetQueueAttributesCommand, ReceiveMessageCommand, SendMessageCommand } from '@aws-sdk/client-sqs';
import { afterAll, beforeAll } from 'vitest';
import { SqsQueue } from '../../drivers/sqs/index.js';
import { AWS_ENV, clientOf, startSqs } from './sqs.js';

export { heard } from '../../src/conformance/driver-cases.js';
export { aborted, range, until } from '../../src/conformance/harness.js';

export const AT_ONCE = { type: 'fixed', delay: '0s' };
const TEXT = /^[\t\n\r\u0020-\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]+$/u;
const ID = /^[!-~]{1,128}$/;

const isWhole = (value, max) => Number.isInteger(value) && value >= 0 && value <= max;

/** The limits of SQS, several of which the emulator does not enforce. */
function assertLimits({ action, input }) {
  const { Entries = [], QueueUrl = '' } = input;
  if (action.endsWith('Batch')) assert.ok(Entries.length >= 1 && Entries.length <= 10, 'entries in a batch');
  if (action === 'ReceiveMessage') {
    assert.ok(isWhole(input.WaitTimeSeconds - 1, 19), 'a long poll');
    assert.ok(isWhole(input.MaxNumberOfMessages - 1, 9) && isWhole(input.VisibilityTimeout, 43_200));
  }
  if (action === 'ChangeMessageVisibilityBatch')
    for (const entry of Entries)
      assert.ok(isWhole(entry.VisibilityTimeout, 43_199), '12 hours from the receive');
  if (action !== 'SendMessageBatch') return;
  let bytes = 0;
  for (const { MessageBody, MessageAttributes = {}, DelaySeconds, ...ids } of Entries) {
    const attributes = Object.entries(MessageAttributes);
    assert.ok(attributes.length <= 10, 'attributes');
    assert.ok(TEXT.test(MessageBody + attributes.map(([, { StringValue }]) => StringValue)), 'characters');
    bytes += Buffer.byteLength(
      MessageBody + attributes.map(([name, each]) => name + each.DataType + each.StringValue).join(''),
    );
    if (QueueUrl.endsWith('.fifo')) {
      assert.ok(
        DelaySeconds === undefined &&
          ID.test(ids.MessageGroupId ?? '') &&
          ID.test(ids.MessageDeduplicationId ?? ''),
      );
    } else {
      assert.ok(isWhole(DelaySeconds ?? 0, 900), 'delay');
      assert.ok(ids.MessageDeduplicationId === undefined && ID.test(ids.MessageGroupId ?? 'none'));
    }
  }
  assert.ok(bytes <= 2 ** 20, 'bytes in a batch');
}

/**
 * Call at the top of a test file, which then shares one emulator. Gives a function that makes a new
 * queue there. Every request of its queue objects is recorded, and fails the file if it breaks a limit.
 */
export function sqsScenes() {
  let sqs: Awaited<ReturnType<typeof startSqs>>;
  const violations = [];
  beforeAll(async () => {
    Object.assign(process.env, AWS_ENV);
    sqs = await startSqs();
  });
  afterAll(async () => {
    await sqs.stop();
    assert.deepEqual(violations, []);
  });

  return async (context, shape = {}) => {
    const place = await sqs.createQueue(shape);
    const client = clientOf(sqs.endpoint);
    const scene = {
      ...place,
      endpoint: sqs.endpoint,
      client,
      requests: [],
      /** Stands between the queue objects and the emulator. `send` may be given another input. */
      intercept: (_request, send) => send(),
      /** The entries of all batches of one kind so far. */
      entries: (action) =>
        scene.requests.filter((each) => each.action === action).flatMap(({ input }) => input.Entries),
      open(options = {}) {
        const deadLetterUrl = shape.maxReceives ? undefined : place.dead.queueUrl;
        const logger = { info() {}, warn() {}, error() {} };
        const queue = new SqsQueue({ client, queueUrl: place.queueUrl, deadLetterUrl, logger, ...options });
        context?.onTestFinished(() => queue.close({ grace: '0s' }));
        return queue;
      },
      /** Sends a message as another producer would. */
      send(body, more = {}) {
        const MessageBody = typeof body === 'string' ? body : JSON.stringify(body);
        return sqs.client.send(new SendMessageCommand({ QueueUrl: place.queueUrl, MessageBody, ...more }));
      },
      async receive({ queueUrl } = place, more = {}) {
        const all = { MessageAttributeNames: ['All'], MessageSystemAttributeNames: ['All'] };
        const input = { QueueUrl: queueUrl, MaxNumberOfMessages: 10, ...all, ...more };
        return (await sqs.client.send(new ReceiveMessageCommand(input))).Messages ?? [];
      },
      /** How many messages a queue has, hidden and delayed ones included. */
      async size({ queueUrl } = place) {
        const AttributeNames = ['', 'Delayed', 'NotVisible'].map(
          (kind) => `ApproximateNumberOfMessages${kind}`,
        );
        const { Attributes } = await sqs.client.send(
          new GetQueueAttributesCommand({ QueueUrl: queueUrl, AttributeNames }),
        );
        return Object.values(Attributes).reduce((sum, count) => sum + Number(count), 0);
      },
    };
    client.middlewareStack.add(
      (next, { commandName }) =>
        async (args) => {
          const request = { action: commandName.replace('Command', ''), input: args.input };
          scene.requests.push(request);
          try {
            assertLimits(request);
          } catch (error) {
            violations.push(`${request.action}: ${error.message}`);
          }
          const send = async (input = args.input) => (await next({ ...args, input })).output;
          return { output: await scene.intercept(request, send), response: {} };
        },
      { step: 'initialize', priority: 'high' },
    );
    return scene;
  };
}

/** An `intercept` that fails the entries of one kind of batch for which `codeOf` gives a code, and sends the others. */
export function failEntries(kind, codeOf) {
  return async ({ action, input }, send) => {
    if (action !== kind) return send();
    const Failed = input.Entries.map((entry) => ({ Id: entry.Id, Code: codeOf(entry, input) }))
      .filter(({ Code }) => Code)
      .map((entry) => ({ ...entry, SenderFault: entry.Code !== 'InternalError' }));
    const Entries = input.Entries.filter(({ Id }) => !Failed.some((entry) => entry.Id === Id));
    return { ...(Entries.length > 0 && (await send({ ...input, Entries }))), Failed };
  };
}
