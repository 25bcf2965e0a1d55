import { SerializationError } from '../../src/errors.js';
import type { NewJob } from '../../src/store/driver.js';
import { parseSpec } from '../../src/store/job-data.js';
import { newId } from '../../src/values/id.js';
import { type Note, seal, toSafeJson } from '../plain/envelope.js';
import { cannotHonour } from '../plain/plain-queue.js';
import {
  type Draft,
  MAX_ATTRIBUTES,
  MAX_HIDDEN_SECONDS,
  type Message,
  NOTE,
  NOTE_ROOM_BYTES,
  sizeOf,
  splitDelay,
  toSqsId,
} from './message.js';

/** On a FIFO queue, jobs with no `group` keep their order among themselves. */
const DEFAULT_GROUP = 'default';
const DEDUPLICATION_MS = 300_000;

/** The queue that a message is for. */
export interface Destination {
  readonly isFifo: boolean;
  readonly maxBytes: number;
}

/** A new job as a message. Throws for what SQS cannot do. */
export function draftJob(job: NewJob, { isFifo, maxBytes }: Destination): Draft {
  const { group = isFifo ? DEFAULT_GROUP : undefined, ttrMs = 0, deadline } = parseSpec(job.spec);
  const delay = splitDelay(job.runAt === undefined ? job.delayMs : job.runAt - Date.now());
  if (job.priority !== 0 || deadline !== undefined)
    throw cannotHonour(
      'SQS',
      job.priority ? 'priority' : 'deadline',
      'Remove it, or use a queue for each level.',
    );
  if (ttrMs > MAX_HIDDEN_SECONDS * 1000)
    throw cannotHonour('SQS', 'ttr', 'It hides a message for 12 hours at most. Split the job.');
  if (isFifo && delay.seconds > 0)
    throw cannotHonour(
      'An SQS FIFO queue',
      job.runAt ? 'runAt' : 'delay',
      'Remove it, or use a standard queue.',
    );
  const draft = {
    MessageBody: seal(job, { id: job.id, runAt: delay.runAt }),
    // Left out when it is zero, so that the queue's own delay holds.
    DelaySeconds: delay.seconds || undefined,
    MessageGroupId: group && toSqsId(group),
    MessageDeduplicationId: deduplicationId(job, isFifo),
  };
  if (sizeOf(draft) + NOTE_ROOM_BYTES <= maxBytes) return draft;
  throw new SerializationError(
    'TOO_LARGE',
    `The job "${job.name}" takes ${sizeOf(draft)} bytes as a message, and this SQS queue has room for ${maxBytes - NOTE_ROOM_BYTES}. Store the data elsewhere, and pass its key.`,
  );
}

/** Whether a copy of the message can carry a note. That of another producer may be too full. */
export function hasRoomForNote(message: Message, destination: Destination): boolean {
  const { [NOTE]: _, ...MessageAttributes } = message.attributes;
  return (
    Object.keys(MessageAttributes).length < MAX_ATTRIBUTES &&
    sizeOf({ MessageBody: message.body, MessageAttributes }) + NOTE_ROOM_BYTES <= destination.maxBytes
  );
}

/** The same body and attributes again, with as much of the note as fits. */
export function draftCopy(message: Message, note: Note, delayMs: number, destination: Destination): Draft {
  const { isFifo, maxBytes } = destination;
  const { [NOTE]: _, ...attributes } = message.attributes;
  const delay = isFifo
    ? { seconds: undefined, runAt: delayMs > 0 ? Date.now() + delayMs : undefined }
    : splitDelay(delayMs);
  const bare = {
    MessageBody: message.body,
    MessageAttributes: attributes,
    DelaySeconds: delay.seconds,
    MessageGroupId: message.groupId ?? (isFifo ? DEFAULT_GROUP : undefined),
    // SQS would drop a copy that had the id of its original.
    MessageDeduplicationId: isFifo ? newId() : undefined,
  };
  if (!hasRoomForNote(message, destination)) return bare;
  const withState = (state: Note['state']): Draft => {
    const StringValue = toSafeJson({ ...note, state, runAt: delay.runAt });
    return { ...bare, MessageAttributes: { ...attributes, [NOTE]: { DataType: 'String', StringValue } } };
  };
  const whole = withState(note.state);
  return sizeOf(whole) <= maxBytes ? whole : withState({ ...note.state, errors: undefined });
}

function deduplicationId({ id, unique }: NewJob, isFifo: boolean): string | undefined {
  if (!unique) return isFifo ? id : undefined;
  if (!isFifo) throw cannotHonour('A standard SQS queue', 'unique', 'Remove it, or use a FIFO queue.');
  if (unique.onConflict !== 'ignore')
    throw cannotHonour('SQS', 'unique.onConflict', "It drops a duplicate in silence, so only 'ignore' fits.");
  if ((unique.forMs ?? DEDUPLICATION_MS) !== DEDUPLICATION_MS)
    throw cannotHonour('SQS', 'unique.for', 'It always remembers a key for 5 minutes.');
  return toSqsId(unique.key);
}
