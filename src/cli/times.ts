import { parseDuration } from '../values/duration.js';
import { parseInstant } from '../values/instant.js';

/** Reads a time, or an age such as `7d`, which counts back from now. */
export function pastTime(option: string, text: string | undefined): number | undefined {
  if (text === undefined) return undefined;
  if (/^\s*\d{4}-/.test(text)) return parseInstant(option, text);
  return Math.max(0, Date.now() - parseDuration(option, text));
}
