import { OptionError } from '../errors.js';
import { show, wrong } from './checks.js';

const SECOND = 1000;
const MINUTE = 60 * SECOND;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;
const WEEK = 7 * DAY;
const MAX_DURATION_MS = 36_500 * DAY;

// biome-ignore format: a row for each unit
const UNIT_MS = {
  ms: 1, msec: 1, msecs: 1, millisecond: 1, milliseconds: 1,
  s: SECOND, sec: SECOND, secs: SECOND, second: SECOND, seconds: SECOND,
  m: MINUTE, min: MINUTE, mins: MINUTE, minute: MINUTE, minutes: MINUTE,
  h: HOUR, hr: HOUR, hrs: HOUR, hour: HOUR, hours: HOUR,
  d: DAY, day: DAY, days: DAY,
  w: WEEK, week: WEEK, weeks: WEEK,
};

/** The units of a {@link Duration}. */
export type DurationUnit =
  | 'ms'
  | 's'
  | 'm'
  | 'h'
  | 'd'
  | 'w'
  | `${'msec' | 'millisecond' | 'sec' | 'second' | 'min' | 'minute' | 'hr' | 'hour' | 'day' | 'week'}${'' | 's'}`;

/**
 * A length of time that names its unit: `'250ms'`, `'5m'`, `'2 hours'`, `'PT1H30M'`, `{ ms }` or
 * `{ seconds }`. At most 100 years.
 */
export type Duration =
  | `${number}${DurationUnit}`
  | `${number} ${DurationUnit}`
  | `P${string}`
  | { readonly ms: number }
  | { readonly seconds: number };

const AMOUNT = String.raw`((?:\d+(?:\.\d+)?|\.\d+)(?:e[+-]?\d+)?)`;
const TERM = new RegExp(String.raw`${AMOUNT}\s*([a-z]+)\s*`, 'gy');
const ISO = new RegExp(
  `^p(?=.)(?:${AMOUNT}w)?(?:${AMOUNT}d)?(?:t(?=.)(?:${AMOUNT}h)?(?:${AMOUNT}m)?(?:${AMOUNT}s)?)?$`,
);
const ISO_UNITS_MS = [WEEK, DAY, HOUR, MINUTE, SECOND];

/** Reads a duration as whole milliseconds, rounded up. `option` names it in errors. */
export function parseDuration(option: string, value: unknown): number {
  if (typeof value === 'number' && value < 0) {
    throw new OptionError(`"${option}" cannot be negative, but it is ${value}.`);
  }
  if (Number.isFinite(value)) {
    throw new OptionError(`"${option}" needs a unit: write '${value}ms' or '${value}s' instead of ${value}.`);
  }
  const ms = typeof value === 'string' ? fromText(value) : fromObject(value);
  if (Number.isNaN(ms)) {
    throw wrong(option, "a duration such as '250ms', '5m', '2 hours', 'PT1H' or { seconds: 30 }", value);
  }
  if (ms < 0) throw new OptionError(`"${option}" cannot be negative, but it is ${ms} ms.`);
  if (ms > MAX_DURATION_MS) throw new OptionError(`"${option}" is over 100 years: ${show(value)}.`);
  // The nudge keeps '1.1s', which is 1100.0000000000002, from becoming 1101.
  return Math.max(0, Math.ceil(ms - 1e-6));
}

/** Like {@link parseDuration}, but refuses zero. */
export function parsePositiveDuration(option: string, value: unknown): number {
  const ms = parseDuration(option, value);
  if (ms === 0) throw new OptionError(`"${option}" must be longer than zero.`);
  return ms;
}

function fromObject(value: unknown): number {
  const [entry, ...others] = typeof value === 'object' && value !== null ? Object.entries(value) : [];
  if (!entry || others.length > 0 || typeof entry[1] !== 'number') return Number.NaN;
  return entry[0] === 'ms' || entry[0] === 'seconds' ? entry[1] * UNIT_MS[entry[0]] : Number.NaN;
}

function fromText(written: string): number {
  if (written.length > 100) return Number.NaN;
  const signed = written.trim().toLowerCase();
  const text = signed.replace(/^[+-]/, '');
  const sign = signed.startsWith('-') ? -1 : 1;
  const iso = ISO.exec(text);
  if (iso) return sign * ISO_UNITS_MS.reduce((ms, unit, index) => ms + unit * Number(iso[index + 1] ?? 0), 0);

  let ms = 0;
  let read = 0;
  for (const [term, amount, unit] of text.matchAll(TERM)) {
    ms += Number(amount) * UNIT_MS[unit as DurationUnit];
    read += term.length;
  }
  return read > 0 && read === text.length ? sign * ms : Number.NaN;
}
