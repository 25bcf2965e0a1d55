import { QueueError, UnsupportedError } from '../../src/errors.js';
import { epitaph, jsonOrText, readNote } from '../plain/envelope.js';
import { MAX_BATCH } from './batcher.js';
import type { Courier } from './courier.js';
import { draftCopy } from './drafts.js';
import type { Message } from './message.js';
import { attachedNote } from './reader.js';

/** Dead letters that are passed over stay hidden until the search ends, or this long. */
const SEARCH_SECONDS = 300;

/** Which dead letters to replay. */
export interface Selection {
  readonly id?: string | undefined;
  readonly name?: string | undefined;
}

/** Moves dead letters back to their queue with a new set of attempts, and gives how many. */
export async function replay(courier: Courier, { id, name }: Selection): Promise<number> {
  const { mailbox, destination } = courier;
  const deadLetters = await courier.deadLetters();
  if (!deadLetters) {
    const text = `"${mailbox.name}" has no dead-letter queue. Set "deadLetterUrl", or give it a redrive policy.`;
    throw new QueueError('INVALID_STATE', text);
  }
  if (deadLetters.isFifo && (id ?? name) !== undefined)
    throw new UnsupportedError('A FIFO queue cannot be searched. Use deadLetter.replayAll() with no filter.');

  // A job that fails again while this goes on is not replayed twice.
  const replayed = new Set<string>();
  const passed = new Map<string, Message>();
  const visit = async (message: Message): Promise<void> => {
    const body = Object(jsonOrText(message.body)) as { jobmap?: unknown; id?: unknown; name?: unknown };
    const own = body.jobmap === undefined ? {} : body;
    const note = attachedNote(message) ?? readNote({ id: own.id });
    const jobId = note.id ?? message.id;
    if (replayed.has(jobId) || (id ?? jobId) !== jobId || (name ?? own.name) !== own.name) {
      passed.set(message.id, message);
      return;
    }
    replayed.add(jobId);
    await mailbox.send(draftCopy(message, epitaph({ ...note, id: jobId }), 0, destination));
    await deadLetters.delete(message);
  };
  try {
    for (let isNew = true; isNew && (id === undefined || replayed.size === 0); ) {
      const messages = await deadLetters.receive({
        count: MAX_BATCH,
        waitSeconds: 1,
        hiddenSeconds: SEARCH_SECONDS,
      });
      isNew = messages.some((message) => !passed.has(message.id));
      const visits = await Promise.allSettled(messages.map(visit));
      for (const [index, result] of visits.entries())
        if (result.status === 'rejected') passed.set(String(index), messages[index] as Message);
      for (const result of visits) if (result.status === 'rejected') throw result.reason;
    }
  } finally {
    await Promise.all([...passed.values()].map((message) => deadLetters.hide(message, 0)));
  }
  return replayed.size;
}
