import { messageOf } from '../../src/errors.js';
import type { Setup } from '../../src/queue/queue-options.js';
import { checkKeys, checkName } from '../../src/values/checks.js';
import { jsonOrText, type Letter, type Note, readNote, unreadable, unseal } from '../plain/envelope.js';
import { type Message, NOTE } from './message.js';
import type { ForeignMessage, SqsTarget } from './options.js';

/** The note that a copy carries in its attribute. A damaged one counts as none, as it is not the job itself. */
export function attachedNote({ attributes }: Message): Note | undefined {
  const text = attributes[NOTE]?.StringValue;
  try {
    return text === undefined ? undefined : readNote(JSON.parse(text));
  } catch {
    return undefined;
  }
}

/** The job in a message, or `null` if `decode` says that it needs none. Throws if it cannot be read. */
export function readMessage(
  message: Message,
  decode: SqsTarget['decode'],
  { codec, defaults }: Setup,
): { letter: Letter; note: Note } | null {
  const data = jsonOrText(message.body);
  const own = unseal(data);
  if (own) return { letter: own.letter, note: attachedNote(message) ?? own.note };
  if (!decode) throw unreadable('jobmap did not write it. To read such messages, set "decode".');
  try {
    const job = decode(describe(message, data)) as { name: unknown; payload: unknown } | null;
    if (job === null) return null;
    if (typeof job !== 'object' || job instanceof Promise)
      throw new TypeError('It must return { name, payload } or null, and no promise.');
    checkKeys('Its job', job, ['name', 'payload']);
    const name = checkName('name', job.name);
    const letter = {
      name,
      payload: codec.encode('payload', job.payload),
      spec: defaults.of(name).placement.spec,
    };
    return { letter, note: attachedNote(message) ?? {} };
  } catch (cause) {
    throw unreadable(`"decode" failed: ${messageOf(cause)}`, cause);
  }
}

function describe({ id, body, attributes }: Message, data: unknown): ForeignMessage {
  const texts = Object.entries(attributes).flatMap(([name, { StringValue }]) =>
    StringValue === undefined || name === NOTE ? [] : [[name, StringValue]],
  );
  const { Type, TopicArn, Message, MessageAttributes } = Object(data) as Record<string, unknown>;
  if (Type !== 'Notification' || typeof TopicArn !== 'string' || typeof Message !== 'string')
    return { id, body, data, attributes: Object.fromEntries(texts), topicArn: undefined };
  for (const [name, attribute] of Object.entries(Object(MessageAttributes) as Record<string, unknown>)) {
    const { Type: type, Value } = Object(attribute) as Record<string, unknown>;
    if (type !== 'Binary' && typeof Value === 'string') texts.push([name, Value]);
  }
  return { id, body, data: jsonOrText(Message), attributes: Object.fromEntries(texts), topicArn: TopicArn };
}
