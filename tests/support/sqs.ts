import { CreateQueueCommand, SQSClient } from '@aws-sdk/client-sqs';
import { buildApp } from 'fauxqs';

/** What a process needs in its environment to reach the emulator, and nothing else. */
export const AWS_ENV = {
  AWS_ACCESS_KEY_ID: 'test',
  AWS_SECRET_ACCESS_KEY: 'test',
  AWS_REGION: 'us-east-1',
  AWS_EC2_METADATA_DISABLED: 'true',
  AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
};

/** A client of the emulator at this loopback endpoint. */
export function clientOf(endpoint, settings = {}) {
  process.env.AWS_EC2_METADATA_DISABLED = 'true';
  const credentials = { accessKeyId: 'test', secretAccessKey: 'test' };
  return new SQSClient({
    endpoint,
    region: 'us-east-1',
    credentials,
    useQueueUrlAsEndpoint: false,
    ...settings,
  });
}

/** Starts the SQS emulator in this process, on loopback. `prepare` may add hooks to its Fastify server. */
export async function startSqs(prepare = () => {}) {
  const app = buildApp({ logger: false });
  prepare(app);
  const endpoint = await app.listen({ host: '127.0.0.1', port: 0 });
  const client = clientOf(endpoint);
  let count = 0;

  async function create(fifo, attributes) {
    const name = `queue-${++count}${fifo ? '.fifo' : ''}`;
    const Attributes = { ...(fifo && { FifoQueue: 'true' }), ...attributes };
    const { QueueUrl } = await client.send(new CreateQueueCommand({ QueueName: name, Attributes }));
    const arn = `arn:aws:sqs:us-east-1:000000000000:${name}`;
    return { name, arn, queueUrl: QueueUrl, url: `sqs+${endpoint}/000000000000/${name}` };
  }

  return {
    endpoint,
    client,
    /** A new queue, with a second one as `dead`. With `maxReceives`, its redrive policy names that one. */
    async createQueue({ fifo = false, maxReceives = 0, attributes = {} } = {}) {
      const dead = await create(fifo, {});
      const RedrivePolicy = JSON.stringify({ deadLetterTargetArn: dead.arn, maxReceiveCount: maxReceives });
      return { ...(await create(fifo, { ...(maxReceives && { RedrivePolicy }), ...attributes })), dead };
    },
    async stop() {
      client.destroy();
      await app.close();
    },
  };
}
