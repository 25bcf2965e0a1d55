import { messageOf, QueueError } from '../errors.js';
import { Alarm, nextTurn, sleep } from '../values/timers.js';
import { type Engine, inBackground } from './engine.js';
import { PAGE } from './link.js';
import { type Bundle, bundle, noteKind } from './notes.js';
import type { StoredRecord } from './store.js';

/** A busy worker looks for notes this soon after a hint. An idle one looks at once. */
const HINTED_LOOK_MS = 40;
/** Most looks find nothing due, and should not read a page of distant timers. */
const FIRST_PAGE = 4;
/** After this long, a pass lets those who wait for it go on, and leaves the rest to the next. */
const PASS_BUDGET_MS = 1000;
const POSTPONE_MS = 60_000;

/** Applies one queue's notes in this process, one commit at a time. */
export class Desk {
  /** Rises with each commit that applies notes. */
  applied = 0;
  readonly #engine: Engine;
  readonly #queue: string;
  readonly #alarm = new Alarm(() => this.#ring(), { keepsAlive: false });
  /** Notes that this process wrote or has read, by key. */
  #inTray = new Map<string, StoredRecord>();
  #mustLook = false;
  /** On the store's clock: when there may next be a note to find. */
  #lookAt = 0;
  #pass: Promise<void> = Promise.resolve();
  #nextPass: Promise<void> | undefined;

  constructor(engine: Engine, queue: string) {
    this.#engine = engine;
    this.#queue = queue;
  }

  /** Whether a claim would pass over jobs that a note is known to bring. */
  get isBehind(): boolean {
    return this.#lookAt <= this.#engine.link.now();
  }

  /** Applies a note of this process's own. Never rejects: a note that stays is found by a later look. */
  take(note: StoredRecord): Promise<void> {
    this.#inTray.set(note.key, note);
    return this.#work();
  }

  /** Applies all notes that are due. Never rejects. */
  look(): Promise<void> {
    this.#mustLook = true;
    return this.#work();
  }

  /** A note falls due at this time. */
  expect(at: number): void {
    this.#lookAt = Math.min(this.#lookAt, at);
    if (!this.#engine.clerk.isClosed) this.#alarm.ringWithin(Math.max(1, at - this.#engine.link.now()));
  }

  hint(): void {
    if (!this.#engine.clerk.isClosed) this.#alarm.ringWithin(HINTED_LOOK_MS);
  }

  /** Resolves once the passes that were asked for have ended. */
  cleared(): Promise<void> {
    return this.#nextPass ?? this.#pass;
  }

  close(): void {
    this.#alarm.clear();
  }

  #ring(): void {
    if (this.#engine.attendedSince(this.#queue) !== undefined) void this.look();
  }

  /** Resolves at the end of a pass that begins after this call. */
  #work(): Promise<void> {
    this.#nextPass ??= this.#pass.then(() => {
      this.#nextPass = undefined;
      this.#pass = inBackground(this.#engine.host, this.#clear());
      return this.#pass;
    });
    return this.#nextPass;
  }

  async #clear(): Promise<void> {
    const { link, clerk } = this.#engine;
    const until = performance.now() + PASS_BUDGET_MS;
    let notes = this.#inTray;
    this.#inTray = new Map();
    let mustLook = this.#mustLook;
    this.#mustLook = false;
    for (let conflicts = 0; !clerk.isClosed; await nextTurn()) {
      if (mustLook) mustLook = await this.#findDue(notes);
      const refused: string[] = [];
      for (const each of bundle(notes.values())) {
        if (performance.now() > until) this.#handOver(each.notes, mustLook);
        else if (!(await this.#apply(each))) refused.push(...each.notes.map(({ key }) => key));
      }
      if (performance.now() > until && mustLook) void this.look();
      if (refused.length === 0 && (!mustLook || performance.now() > until)) return;
      // Rivals for a hot record spread out, and each comes back to more that it can merge.
      if (refused.length > 0 && conflicts++ > 0) await sleep(Math.random() * Math.min(20, 2 * conflicts));
      notes = await link.getRecords(noteKind(this.#queue), refused);
    }
  }

  #handOver(notes: readonly StoredRecord[], mustLook: boolean): void {
    if (!mustLook) for (const note of notes) void this.take(note);
  }

  /** Adds a page of the notes that are due, and tells whether there may be more. */
  async #findDue(notes: Map<string, StoredRecord>): Promise<boolean> {
    const { link, host } = this.#engine;
    const kind = noteKind(this.#queue);
    const now = link.now();
    this.#lookAt = Infinity;
    this.#alarm.clear();
    // Behind the hints, which may be lost.
    this.expect(now + host.heartbeatMs);
    let after: StoredRecord | undefined;
    for (const limit of [FIRST_PAGE, 16 * FIRST_PAGE, PAGE]) {
      const page = await link.call((store) => store.scanRecords({ kind, after, limit }));
      for (const note of page) {
        if (note.at > now) {
          this.expect(note.at);
          return false;
        }
        notes.set(note.key, note);
      }
      if (page.length < limit) return false;
      after = page.at(-1);
    }
    return true;
  }

  /** Tells whether the commit's guards held. */
  async #apply({ topic: name, notes, entries }: Bundle): Promise<boolean> {
    const { clerk } = this.#engine;
    try {
      const topic = clerk.topics.find((each) => each.name === name);
      if (!topic) throw new TypeError('It was written by a newer jobmap, or is damaged.');
      const draft = clerk.draft({ topic: name });
      for (const note of notes) draft.drop(note);
      await topic.apply(this.#queue, JSON.parse(`[${[...entries].join()}]`), draft);
      if (!(await clerk.send(draft))) return false;
      this.applied++;
      return true;
    } catch (error) {
      if ((error as QueueError).retryable) throw error;
      return this.#setAside(notes, error);
    }
  }

  /** One note that cannot be applied must not hold up the others. */
  async #setAside(notes: readonly StoredRecord[], cause: unknown): Promise<boolean> {
    const { link, committer, host } = this.#engine;
    if (notes.length > 1) {
      let haveLanded = true;
      for (const note of notes) haveLanded = (await this.#apply(bundle([note])[0] as Bundle)) && haveLanded;
      return haveLanded;
    }
    const note = notes[0] as StoredRecord;
    await committer.commit({ writes: [{ ...note, op: 'put', at: link.now() + POSTPONE_MS }] });
    const message = `Note ${note.key} of queue "${this.#queue}" cannot be applied, and is put off for a minute. ${messageOf(cause)}`;
    host.report(new QueueError('INVALID_STATE', message, { cause }));
    return true;
  }
}
