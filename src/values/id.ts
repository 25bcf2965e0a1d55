import { V7Generator } from 'uuidv7';
import { wrong } from './checks.js';

const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

/** The library's own source asks the system for eight numbers at a time, which is a seventh of a bulk add. */
const randoms = new Uint32Array(1024);
let randomsLeft = 0;
const generator = new V7Generator({
  nextUint32() {
    randomsLeft ||= crypto.getRandomValues(randoms).length;
    return randoms[--randomsLeft] as number;
  },
});

const DIGITS = Array.from('0123456789abcdef', (digit) => digit.charCodeAt(0));
/** Where each byte's two digits stand among the dashes. */
const PLACES = [0, 2, 4, 6, 9, 11, 14, 16, 19, 21, 24, 26, 28, 30, 32, 34];
const codes = new Array<number>(36).fill('-'.charCodeAt(0));

/** A UUIDv7, above every one that this process made before. */
export function newId(): string {
  // The library's own text is a rope of single digits, and flattening those is a fifth of a bulk add to Redis.
  const { bytes } = generator.generate();
  PLACES.forEach((place, index) => {
    const byte = bytes[index] as number;
    codes[place] = DIGITS[byte >> 4] as number;
    codes[place + 1] = DIGITS[byte & 15] as number;
  });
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
