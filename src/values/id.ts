import { v7 } from 'uuid';
import { wrong } from './checks.js';

const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;
/** A clock that is put back by more than this is believed, and ids then start anew from its time. */
const MAX_SETBACK_MS = 10_000;

/** Left to itself, the library asks the system for random bytes at each id, which takes ten times as long as the rest. */
const pool = new Uint8Array(4096);
let poolLeft = 0;
let [msecs, seq] = [0, 0];

/** A UUIDv7, above every one that this process made before. */
export function newId(): string {
  poolLeft ||= crypto.getRandomValues(pool).length;
  poolLeft -= 16;
  const now = Date.now();
  if (now > msecs || now < msecs - MAX_SETBACK_MS) [msecs, seq] = [now, Math.floor(Math.random() * 2 ** 30)];
  return v7({ msecs, seq: ++seq, random: pool.subarray(poolLeft, poolLeft + 16) });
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
