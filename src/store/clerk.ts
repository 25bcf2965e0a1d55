import { UnsupportedError } from '../errors.js';
import { whenReady } from '../values/when-ready.js';
import { newStamp } from './committer.js';
import { Desk } from './desk.js';
import { type Author, Draft, type Sealed } from './draft.js';
import type { Engine } from './engine.js';
import { queueOfNote, type Topic } from './notes.js';
import type { Store } from './store.js';

/** For this long, others leave a note to the process that wrote it, which then needs no search and meets no rival. */
const OWN_NOTE_MS = 250;

/** Commits drafts, and sees that their notes are applied. */
export class Clerk {
  readonly topics: Topic[] = [];
  readonly #engineOf: () => Engine;
  readonly #desks = new Map<string, Desk>();
  #isClosed = false;

  /** The engine has its clerk, so it is not there yet. */
  constructor(engineOf: () => Engine) {
    this.#engineOf = engineOf;
  }

  get #engine(): Engine {
    return this.#engineOf();
  }

  get isClosed(): boolean {
    return this.#isClosed;
  }

  draft(author: Author = {}): Draft {
    return new Draft(this.#engine, this.topics, author);
  }

  /** Commits the draft and applies its notes. Tells whether its guards held. */
  async commit(draft: Draft): Promise<boolean> {
    const following = await this.send(draft);
    if (following?.length) await Promise.all(following);
    return following !== undefined;
  }

  /** Like `commit`, but gives the work on its notes to be awaited, or nothing on a conflict. */
  async send(draft: Draft): Promise<Promise<void>[] | undefined> {
    const sealed = draft.seal(draft.now + OWN_NOTE_MS);
    const { committer } = this.#engine;
    const landed = await (draft.author.isHolder || draft.author.topic
      ? committer.commitNow(sealed)
      : committer.commit(sealed));
    if (!landed) return undefined;
    this.#landed(draft, sealed.timers);
    return sealed.notes.map((note) => this.desk(queueOfNote(note)).take({ ...note, version: landed.stamp }));
  }

  /** Commits the draft, and leaves its notes to the workers of their queues. A batch does not wait for others to join it. */
  async leave(draft: Draft, isBatch = false): Promise<boolean> {
    const sealed = draft.seal(draft.now);
    const { committer } = this.#engine;
    if (
      sealed.writes.length > 0 &&
      !(await (isBatch ? committer.commitNow(sealed) : committer.commit(sealed)))
    )
      return false;
    this.#landed(draft, [...sealed.notes, ...sealed.timers]);
    return true;
  }

  /** Like `leave`, inside the user's transaction. Synchronous on a store whose transactions are. */
  leaveWithin(tx: unknown, draft: Draft): Promise<boolean> | boolean {
    const { writes, notify, notes, timers } = draft.seal(draft.now);
    const landing = transactional(this.#engine.link.store).commitWithin(tx, {
      stamp: newStamp(),
      writes,
      notify,
    });
    return whenReady(landing, (landed) => {
      if (landed) this.#expect([...notes, ...timers]);
      return landed;
    });
  }

  desk(queue: string): Desk {
    let desk = this.#desks.get(queue);
    if (!desk) {
      desk = new Desk(this.#engine, queue);
      this.#desks.set(queue, desk);
    }
    return desk;
  }

  /** Another connection may have left notes for the queue, or for any. */
  hint(queue?: string): void {
    for (const desk of queue === undefined ? this.#desks.values() : [this.#desks.get(queue)]) desk?.hint();
  }

  async close(): Promise<void> {
    await Promise.all([...this.#desks.values()].map((desk) => desk.cleared()));
    this.#isClosed = true;
    for (const desk of this.#desks.values()) desk.close();
  }

  #landed(draft: Draft, left: Sealed['timers']): void {
    draft.landed();
    this.#expect(left);
  }

  #expect(left: Sealed['timers']): void {
    for (const note of left) this.#desks.get(queueOfNote(note))?.expect(note.at);
  }
}

/** The store, if it can join the user's transaction. */
export function transactional(store: Store): Required<Pick<Store, 'commitWithin' | 'readWithin'>> {
  if (store.commitWithin) return store as Required<Store>;
  throw new UnsupportedError(`The ${store.traits.name} back end has no transactions to join. Remove "tx".`);
}
