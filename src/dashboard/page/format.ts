const WHOLE = new Intl.NumberFormat('en');
const SHORT = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });
const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'medium' });
const UNITS = [
  [86_400_000, 'd'],
  [3_600_000, 'h'],
  [60_000, 'min'],
  [1000, 's'],
] as const;

export const whole: (value: number) => string = WHOLE.format;
export const short: (value: number) => string = SHORT.format;
export const date: (at: number) => string = DATE.format;

export function plural(count: number, noun: string): string {
  return `${whole(count)} ${noun}${count === 1 ? '' : 's'}`;
}

export function duration(ms: number): string {
  const [size, unit] = UNITS.find(([size]) => ms >= size) ?? [1, 'ms'];
  return `${Number((ms / size).toFixed(ms < size * 10 ? 1 : 0))} ${unit}`;
}

export function relative(at: number): string {
  const ms = Math.round((at - Date.now()) / 1000) * 1000;
  if (ms === 0) return 'now';
  return ms > 0 ? `in ${duration(ms)}` : `${duration(-ms)} ago`;
}

/** The end of an id, which is its random part. */
export function shortId(id: string): string {
  return id.slice(-8);
}

export function sum(values: readonly number[]): number {
  return values.reduce((total, value) => total + value, 0);
}
