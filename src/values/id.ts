import { wrong } from './checks.js';

export { uuidv7 as newId } from 'uuidv7';

const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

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
