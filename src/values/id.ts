import { wrong } from './checks.js';

const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

/** A clock that is put back by more than this is believed, and ids then start anew from its time. */
const MAX_SETBACK_MS = 10_000;
const DIGITS = '0123456789abcdef';

/** Asking the system for a few numbers at a time is a seventh of a bulk add. */
const randoms = new Uint32Array(1024);
let randomsLeft = 0;
/** Text that is joined from pieces is a rope, and flattening those is a fifth of a bulk add to Redis. */
const codes = new Array<number>(36).fill('-'.charCodeAt(0));
let lastMs = 0;
let counter = 0;

function random32(): number {
  randomsLeft ||= crypto.getRandomValues(randoms).length;
  return randoms[--randomsLeft] as number;
}

/** Writes the lowest digits of a number's whole part, from `start` to before `end`. */
function writeHex(value: number, start: number, end: number): void {
  for (let place = end - 1, rest = value; place >= start; place--, rest >>>= 4)
    codes[place] = DIGITS.charCodeAt(rest & 15);
}

/**
 * A UUIDv7, above every one that this process made before: the time, a counter of 42 bits that starts
 * at random in each millisecond, and 32 random bits (RFC 9562, 6.2). A library is 4 kB of a Lambda bundle.
 */
export function newId(): string {
  const now = Date.now();
  if (now > lastMs || now < lastMs - MAX_SETBACK_MS) {
    lastMs = now;
    // The top bit stays clear, so that the counter cannot run over.
    counter = random32() * 2 ** 9 + (random32() >>> 23);
  } else counter++;
  writeHex(lastMs / 2 ** 16, 0, 8);
  writeHex(lastMs, 9, 13);
  writeHex(0x7000 | (counter / 2 ** 30), 14, 18);
  writeHex(0x8000 | ((counter >>> 16) & 0x3fff), 19, 23);
  writeHex(counter, 24, 28);
  writeHex(random32(), 28, 36);
  return String.fromCharCode(...codes);
}

/** The id as stores know it, whatever its case and surrounding spaces, or nothing if it is no UUID. */
export function normalizeId(id: unknown): string | undefined {
  if (typeof id !== 'string') throw wrong('id', 'the string that addJob resolved to', id);
  const normal = id.trim().toLowerCase();
  return UUID.test(normal) ? normal : undefined;
}

/** When a UUIDv7 was made, in milliseconds since the epoch. */
export function timeOfId(id: string): number {
  return Number.parseInt(id.slice(0, 8) + id.slice(9, 13), 16);
}
