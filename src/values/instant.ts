import { OptionError } from '../errors.js';
import { show, wrong } from './checks.js';

/** A point in time: a `Date`, milliseconds since the epoch, or ISO 8601 text with its time zone. */
export type Instant = Date | number | string;

const ISO =
  /^(\d{4}-\d\d-\d\d)(?:[T ]\s*(\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?)\s*(Z|UTC|[+-]\d\d(?::?\d\d)?)?)?$/;
/** Below this, in 1973, a number is far more likely to be seconds than milliseconds. */
const MIN_EPOCH_MS = 1e11;
const MAX_EPOCH_MS = Date.UTC(9999, 11, 31, 23, 59, 59, 999);

/** Reads an instant as whole milliseconds since the epoch. `option` names it in errors. */
export function parseInstant(option: string, value: unknown): number {
  if (typeof value === 'number' && value > 0 && value < MIN_EPOCH_MS) {
    throw new OptionError(`"${option}" is ${value}, which looks like seconds. Pass a Date, or milliseconds.`);
  }
  const ms = millisecondsOf(option, value);
  if (ms <= MAX_EPOCH_MS) return Math.max(0, Math.ceil(ms));
  throw wrong(option, "a valid Date, or text such as '2030-01-31T09:00:00Z'", value);
}

function millisecondsOf(option: string, value: unknown): number {
  if (typeof value === 'string') return fromText(option, value);
  // A negative number is a length of time given by mistake, not a day before 1970.
  if (typeof value === 'number') return value >= 0 ? value : Number.NaN;
  return typeof (value as Date | null)?.getTime === 'function' ? (value as Date).getTime() : Number.NaN;
}

function fromText(option: string, text: string): number {
  const [, day, time, zone] = ISO.exec(text.trim().toUpperCase()) ?? [];
  const midnight = new Date(`${day}T00:00Z`);
  // Date would read 30 February as a day in March.
  if (!day || !midnight.toJSON()?.startsWith(day)) return Number.NaN;
  if (!zone) {
    throw new OptionError(
      `"${option}" is ${show(text)}, which names no time zone. Write '${day}T${time ?? '00:00'}Z', or an offset such as +02:00.`,
    );
  }
  const offset =
    zone === 'Z' || zone === 'UTC' ? 'Z' : `${zone.slice(0, 3)}:${zone.slice(3).slice(-2) || '00'}`;
  return Date.parse(`${day}T${time}${offset}`);
}
