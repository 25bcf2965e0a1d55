import { constants } from 'node:buffer';
import { closeSync, fdatasync, fdatasyncSync, fstatSync, readSync, writeSync } from 'node:fs';
import { promisify } from 'node:util';
import { crc32 } from 'node:zlib';
import { newId } from '../../src/values/id.js';
import { damaged, failedSync, shortWrite, tooLong } from './errors.js';

const syncData = promisify(fdatasync);

const NEWLINE = 10;
const READ_BYTES = 2 ** 18;
/** Every line starts with the checksum of the rest of it. No format may change this, or the `Stamp`. */
const headOf = (sum: number): string => `{"crc":"${sum.toString(16).padStart(8, '0')}",`;
const HEAD_BYTES = headOf(0).length;

/** What a line says besides its entry. */
interface Stamp {
  /** Tells apart the lines of two writers that say the same at the same moment. */
  readonly by: string;
  /** How many entries its writer had read, and the checksum of the last of them. */
  readonly after: readonly [count: number, sum: number];
}

/**
 * A file of JSON lines that any number of processes append to, with no lock: the kernel puts each
 * write at the end, so the file gives all of them one order.
 *
 * A write that was cut short spoils its own line, and so the next write, which ends that line. All
 * readers pass over such a line, and the second writer, not meeting its entry, writes again. Damage
 * is told from that by the lines that follow, which vouch for the entries their writers had read.
 */
export class Log<Entry extends object> {
  readonly path: string;
  readonly #fd: number;
  readonly #writer = newId().slice(-12);
  /** The checksum of each entry read, from index 1. */
  readonly #sums = [0];
  readonly #buffer = Buffer.allocUnsafe(READ_BYTES);
  /** Whole lines, from the position on. */
  #unread: Buffer = Buffer.alloc(0);
  #own: { readonly line: Buffer; readonly entry: Entry; readonly sum: number } | undefined;
  #position = 0;
  #synced = 0;
  #syncing: Promise<void> | undefined;

  /** To be written to, `fd` must be open for appending. */
  constructor(path: string, fd: number) {
    this.path = path;
    this.#fd = fd;
  }

  /** How many bytes have been read. */
  get position(): number {
    return this.#position;
  }

  /** The next entry, or nothing at the end of the file. An entry appended here comes back as the same object. */
  read(): Entry | undefined {
    while (this.#unread.length > 0 || this.#fill()) {
      const line = this.#unread.subarray(0, this.#unread.indexOf(NEWLINE) + 1);
      const entry = this.#entryOf(line);
      this.#unread = this.#unread.subarray(line.length);
      this.#position += line.length;
      if (entry) return entry;
    }
    this.#own = undefined;
    return undefined;
  }

  /** Writes the entry, which counts only if `read` then meets it. Tells whether the file still has a name. */
  append(entry: Entry): boolean {
    const count = this.#sums.length - 1;
    const stamp: Stamp = { by: this.#writer, after: [count, this.#sums[count] as number] };
    const { line, sum } = lineOf({ ...stamp, ...entry });
    if (writeSync(this.#fd, line) < line.length) throw shortWrite(this.path);
    this.#own = { line, entry, sum };
    const { size, nlink } = fstatSync(this.#fd);
    if (size < this.#position + line.length) throw damaged(this.path, 'was cut short while in use');
    // Nobody else has written, so there is no need to read the line back.
    if (size === this.#position + line.length) this.#unread = line;
    return nlink > 0;
  }

  /** Resolves once all that has been read is on the disk, whoever wrote it. Callers share a sync. */
  async sync(): Promise<void> {
    for (const wanted = this.#position; this.#synced < wanted; await this.#syncing) {
      this.#syncing ??= this.#syncOnce();
    }
  }

  syncNow(): void {
    fdatasyncSync(this.#fd);
    this.#synced = this.#position;
  }

  async close(): Promise<void> {
    while (this.#syncing) await this.#syncing.catch(() => 'its callers have the error');
    closeSync(this.#fd);
  }

  async #syncOnce(): Promise<void> {
    const position = this.#position;
    try {
      await syncData(this.#fd);
      this.#synced = Math.max(this.#synced, position);
    } catch (error) {
      throw failedSync(error, this.path);
    } finally {
      this.#syncing = undefined;
    }
  }

  /** A last line with no end is left for later: its writer may still be at work. */
  #fill(): boolean {
    for (let buffer = this.#buffer; ; buffer = Buffer.allocUnsafe(buffer.length * 4)) {
      const length = readSync(this.#fd, buffer, 0, buffer.length, this.#position);
      if (length === 0) return false;
      this.#unread = buffer.subarray(0, buffer.lastIndexOf(NEWLINE, length - 1) + 1);
      if (this.#unread.length > 0 || length < buffer.length) return this.#unread.length > 0;
    }
  }

  #entryOf(line: Buffer): Entry | undefined {
    const own = this.#own;
    if (own?.line.equals(line)) {
      this.#own = undefined;
      this.#sums.push(own.sum);
      return own.entry;
    }
    const sum = crc32(line.subarray(HEAD_BYTES));
    if (line.length <= HEAD_BYTES || line.toString('latin1', 0, HEAD_BYTES) !== headOf(sum)) return undefined;
    const entry = JSON.parse(line.toString()) as Entry & Stamp;
    const [count, lastSum] = entry.after;
    if (this.#sums[count] !== lastSum)
      throw damaged(this.path, `is damaged: an entry before byte ${this.#position} was changed or lost`);
    this.#sums.push(sum);
    return entry;
  }
}

function lineOf(fields: object): { line: Buffer; sum: number } {
  let json: string;
  try {
    json = JSON.stringify(fields);
  } catch {
    throw tooLong();
  }
  // The head takes the place of the opening brace.
  const length = HEAD_BYTES + Buffer.byteLength(json);
  // Readers could not make a string of more bytes than this, however few characters they are.
  if (length > constants.MAX_STRING_LENGTH) throw tooLong();
  const line = Buffer.allocUnsafe(length);
  line.write(json, HEAD_BYTES - 1);
  line[length - 1] = NEWLINE;
  const sum = crc32(line.subarray(HEAD_BYTES));
  line.write(headOf(sum), 'latin1');
  return { line, sum };
}
