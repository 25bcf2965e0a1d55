import { InvalidArgumentError } from 'commander';
import { Failure } from './exit.js';

/** The options that every command has. */
export interface Flags {
  url?: string;
  namespace?: string;
  queue?: string;
  module?: string;
  allowEviction?: boolean;
  json?: boolean;
}

export function integer(text: string): number {
  if (!/^[+-]?\d+$/.test(text.trim())) throw new InvalidArgumentError('It must be a whole number.');
  return Number(text);
}

/** Reads `a, b`, and adds to what the same option gave before. */
export function list(text: string, earlier: string[] = []): string[] {
  const items = text.split(',').flatMap((item) => item.trim() || []);
  if (items.length === 0) throw new InvalidArgumentError('It must name at least one.');
  return [...earlier, ...items];
}

/** Refuses options that mean nothing here. `why` ends the sentence. */
export function refuse(flags: object, keys: readonly string[], why: string): void {
  const key = keys.find((each) => flags[each as keyof object] !== undefined);
  if (key)
    throw new Failure(
      'usage',
      `--${key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)} cannot be used ${why}.`,
    );
}

/** The options among `keys` that were given. */
export function given<From extends object, Key extends keyof From>(
  flags: From,
  keys: readonly Key[],
): Pick<From, Key> {
  return Object.fromEntries(
    keys.flatMap((key) => (flags[key] === undefined ? [] : [[key, flags[key]]])),
  ) as Pick<From, Key>;
}
