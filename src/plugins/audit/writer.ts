import { QueueError } from '../../errors.js';
import type { RecordChange } from '../../queue/records.js';
import type { StoreQueue } from '../../queue/store-queue.js';
import { Alarm, type Deferred, deferred, outageDelayMs, sleep } from '../../values/timers.js';
import { type Block, type ChainRecords, type End, endAt, hashOf, keyOf, readEnd, sign } from './chain.js';
import type { Line } from './entries.js';

/** An entry waits this long for others to share its write. */
const LINGER_MS = 20;
const BLOCK_CHARS = 128 * 1024;
const BLOCKS_A_WRITE = 16;
/** Bounds the memory of a process whose jobs go on while its log cannot be written. */
const MAX_PENDING_CHARS = 128 * 2 ** 20;

/** The entries of a block to be. */
interface Sheet {
  readonly lines: string[];
  chars: number;
  latestAt: number;
}

/** Appends one queue object's entries to the chain. The version of the head puts the writes of all processes in order. */
export class Writer {
  readonly #queue: StoreQueue;
  readonly #records: ChainRecords;
  readonly #secret: string | undefined;
  readonly #afterWrite: () => void;
  readonly #lingerAlarm = new Alarm(() => void this.#work());
  readonly #abandoned = new AbortController();
  readonly #flushes: { readonly upTo: number; readonly done: Deferred<void> }[] = [];
  readonly #sheets: Sheet[] = [];
  #open: Sheet | undefined;
  #pendingChars = 0;
  #added = 0;
  #written = 0;
  #lost = 0;
  #isWorking = false;

  constructor(queue: StoreQueue, records: ChainRecords, secret: string | undefined, afterWrite: () => void) {
    this.#queue = queue;
    this.#records = records;
    this.#secret = secret;
    this.#afterWrite = afterWrite;
  }

  /** How many entries are not stored yet. */
  get pending(): number {
    return this.#added - this.#written;
  }

  add(line: Line): void {
    if (this.#pendingChars > MAX_PENDING_CHARS) {
      this.#lost++;
      return;
    }
    if (!this.#open || this.#open.chars > BLOCK_CHARS) {
      this.#open = { lines: [], chars: 0, latestAt: 0 };
      this.#sheets.push(this.#open);
      if (!this.#isWorking) this.#lingerAlarm.ringWithin(LINGER_MS);
    }
    const text = JSON.stringify(line);
    this.#open.lines.push(text);
    this.#open.chars += text.length;
    this.#open.latestAt = Math.max(this.#open.latestAt, line.at);
    this.#pendingChars += text.length;
    this.#added++;
  }

  /** Resolves once the entries so far are stored, or rejects with the next failure to store them. */
  async flush(): Promise<void> {
    if (this.pending === 0) return;
    const done = deferred();
    this.#flushes.push({ upTo: this.#added, done });
    void this.#work();
    await done.promise;
  }

  abandon(): void {
    this.#abandoned.abort();
    this.#lingerAlarm.clear();
  }

  async #work(): Promise<void> {
    if (this.#isWorking) return;
    this.#isWorking = true;
    this.#lingerAlarm.clear();
    const sheets = this.#sheets.splice(0, BLOCKS_A_WRITE);
    if (this.#sheets.length === 0) this.#open = undefined;
    if (!(await this.#append(sheets))) return;
    for (const { lines, chars } of sheets) {
      this.#written += lines.length;
      this.#pendingChars -= chars;
    }
    this.#ownUpToLosses();
    while ((this.#flushes[0]?.upTo ?? Infinity) <= this.#written) this.#flushes.shift()?.done.resolve();
    this.#afterWrite();
    this.#isWorking = false;
    if (this.#flushes.length > 0 || this.#sheets.length > 1) void this.#work();
    else if (this.#sheets.length > 0) this.#lingerAlarm.ringWithin(LINGER_MS);
  }

  /** Keeps trying until the sheets are stored, exactly once, or the writer is abandoned. */
  async #append(sheets: readonly Sheet[]): Promise<boolean> {
    const { signal } = this.#abandoned;
    let changes: RecordChange<Block | End>[] | undefined;
    // A commit that got no answer may have landed, or may yet. It is repeated as it was until the store decides.
    let isInDoubt = false;
    for (let failures = 0, conflicts = 0; !signal.aborted; ) {
      try {
        changes ??= this.#link(sheets, await readEnd(this.#records, 'head'));
        if (await this.#records.commit(changes)) return true;
        if (isInDoubt && (await this.#records.get(changes[0]?.key as string))) return true;
        [changes, isInDoubt] = [undefined, false];
        await sleep(Math.random() * Math.min(50, 2 * ++conflicts), signal);
      } catch (error) {
        if (signal.aborted) break;
        isInDoubt = changes !== undefined;
        for (const { done } of this.#flushes.splice(0)) done.reject(error);
        this.#queue.report(error as QueueError);
        await sleep(outageDelayMs(++failures), signal);
      }
    }
    return false;
  }

  #link(sheets: readonly Sheet[], head: { end: End; version: number }): RecordChange<Block | End>[] {
    let last = head.end;
    const blocks = sheets.map(({ lines, latestAt }) => {
      const content = {
        seq: last.seq + lines.length,
        count: lines.length,
        previous: last.hash,
        at: Math.max(last.at, latestAt),
        workerId: this.#queue.workerId,
        lines: lines.join('\n'),
      };
      const hashed = { ...content, hash: hashOf(content) };
      last = hashed;
      const value = { ...hashed, signature: sign('block', hashed, this.#secret) };
      return { key: keyOf(value), at: value.at, version: 0, value };
    });
    return [...blocks, { key: 'head', version: head.version, value: endAt('head', last, this.#secret) }];
  }

  #ownUpToLosses(): void {
    const count = this.#lost;
    if (count === 0 || this.#pendingChars > MAX_PENDING_CHARS) return;
    this.#lost = 0;
    this.add({ at: Date.now(), event: 'lost', count });
    const message = `${count} audit entries were dropped, because the log could not be written for too long.`;
    this.#queue.report(new QueueError('AUDIT_INCOMPLETE', message));
  }
}
