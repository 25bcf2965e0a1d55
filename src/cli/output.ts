import { createInterface } from 'node:readline/promises';
import Table from 'cli-table3';
import { Failure } from './exit.js';
import type { Flags } from './flags.js';
import { oneLine, print, toJson } from './text.js';

type Cell = string | number | boolean | Date | undefined;

// biome-ignore format: compact
const BORDERS = [
  'top', 'top-mid', 'top-left', 'top-right', 'bottom', 'bottom-mid', 'bottom-left', 'bottom-right',
  'left', 'left-mid', 'mid', 'mid-mid', 'right', 'right-mid', 'middle',
];
const BRIEF_CHARS = 60;

/** Prints a command's answer: as JSON if that was asked for, or else as the text. */
export function answer({ json }: Flags, data: unknown, text: () => string): void {
  print(json ? toJson(data) : text());
}

/** Rows in columns. Numbers under a heading are set to the right. */
export function table(head: readonly string[], rows: readonly (readonly Cell[])[]): string {
  const grid = new Table({
    head: head.map((title) => title.toUpperCase()),
    chars: Object.fromEntries(BORDERS.map((part) => [part, ''])),
    style: { head: [], border: [], 'padding-left': 0, 'padding-right': 2 },
    colAligns: head.map((_, column) => (typeof rows[0]?.[column] === 'number' ? 'right' : 'left')),
  });
  grid.push(...rows.map((row) => row.map(cellText)));
  return grid.toString().replace(/ +$/gm, '');
}

/** Names and values, without those that have none. */
export function fields(values: Readonly<Record<string, Cell>>): string {
  const given = Object.entries(values).filter(([, value]) => value !== undefined && value !== '');
  const width = Math.max(...given.map(([name]) => name.length)) + 2;
  return given.map(([name, value]) => name.padEnd(width) + cellText(value)).join('\n');
}

/** The start of a text, for a cell. */
export function brief(text: string): string {
  return text.length > BRIEF_CHARS ? `${text.slice(0, BRIEF_CHARS - 1).toWellFormed()}…` : text;
}

function cellText(cell: Cell): string {
  if (cell instanceof Date) return `${cell.toISOString().slice(0, -5)}Z`;
  return typeof cell === 'number' ? cell.toLocaleString('en-US') : oneLine(String(cell ?? '-'));
}

/** Goes on only with `--yes`, or the word of someone at a terminal. */
export async function confirm({ yes }: { yes?: boolean }, action: string): Promise<void> {
  if (yes) return;
  if (!process.stdin.isTTY) throw new Failure('usage', `This would ${action}. Add --yes to go ahead.`);
  const prompt = createInterface({ input: process.stdin, output: process.stderr });
  const reply = await new Promise<string>((resolve) => {
    prompt.on('close', () => resolve(''));
    prompt.question(`This will ${oneLine(action)}. Go ahead? [y/N] `).then(resolve, () => resolve(''));
  });
  prompt.close();
  if (!/^y(es)?$/i.test(reply.trim())) throw new Failure('failed', 'Nothing was changed.');
}

/** Shows how far long work has come: in place on a terminal, and otherwise with a line now and then. */
export async function withProgress<Result>(
  label: string,
  work: (update: (state: string) => void) => Promise<Result>,
): Promise<Result> {
  const { stderr } = process;
  const startedAt = performance.now();
  let state = '';
  const draw = (): void => {
    const line = `${label}${state && `: ${state}`} (${Math.round((performance.now() - startedAt) / 1000)} s)`;
    stderr.write(stderr.isTTY ? `\r${line}\x1b[K` : `${line}\n`);
  };
  const timer = setInterval(draw, stderr.isTTY ? 250 : 5000);
  try {
    return await work((latest) => {
      state = latest;
    });
  } finally {
    clearInterval(timer);
    if (stderr.isTTY) stderr.write('\r\x1b[K');
  }
}
