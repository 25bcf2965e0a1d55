import { z } from 'zod';
import { callbackFailed } from '../../queue/events.js';
import type { NewJob } from '../../store/driver.js';
import { type JobState, parseSpec, parseState, specOf } from '../../store/job-data.js';
import { MAX_PRIORITY } from '../../store/transitions.js';
import { checkName } from '../../values/checks.js';
import { problemOf } from '../http/problem.js';
import type { Hub } from '../hub.js';
import { name, readBy, uuidV7 } from '../ojs/shapes.js';
import { argsOf, readValue } from '../ojs/view.js';

/** What only the engine and the server may put in a spec. */
const RESERVED = ['step', 'tick', 'uniqueIn', 'envelope'] as const;

export const whole = z.int().min(0);
/** Up to the year 10000, so that a sum of two is still a time. */
export const span = z
  .number()
  .min(0)
  .max(2 ** 48)
  .transform(Math.ceil);
export const queues = z.array(name).max(1000);

/** Text that every store keeps as it is. */
export const text = z
  .string()
  .refine((value) => value.isWellFormed() && !value.includes('\0'), 'must be well-formed, with no NUL');
export const state = text.pipe(readBy((value): JobState => parseState(value)));

const spec = text.pipe(
  readBy((value) => {
    const parsed = parseSpec(value);
    for (const key of RESERVED) if (parsed[key] !== undefined) throw new TypeError(`must have no "${key}"`);
    for (const key of ['group', 'unique'] as const)
      if (parsed[key] !== undefined) checkName(key, parsed[key]);
    return value;
  }),
);

export const newJob = z
  .object({
    id: uuidV7,
    queue: name,
    name,
    payload: text,
    spec,
    priority: z.int().min(-MAX_PRIORITY).max(MAX_PRIORITY),
    delayMs: span,
    runAt: span.optional(),
    unique: z
      .object({ key: name, forMs: span.optional(), onConflict: z.enum(['ignore', 'reject', 'replace']) })
      .optional(),
  })
  .refine(
    (job) => job.unique?.key === specOf(job).unique,
    'must have its unique key in its spec',
  ) as z.ZodType<NewJob>;

/** A list in which no two have the same id. */
export function distinct<Item extends { id: string }>(item: z.ZodType<Item>): z.ZodType<Item[]> {
  return z
    .array(item)
    .refine((items) => new Set(items.map(({ id }) => id)).size === items.length, 'has an id twice');
}

/** Refuses jobs that do not match a registered schema. */
export async function checkPayloads(hub: Hub, jobs: readonly NewJob[]): Promise<void> {
  const schemas = await hub.schemas.current();
  for (const { name, payload } of jobs)
    schemas.check(name, () => argsOf(readValue(hub.codec, payload), {}) as unknown[]);
}

/** The answer for one part of a batch that failed alone. */
export function refusalOf(hub: Hub, thrown: unknown): { status: number; error: Record<string, unknown> } {
  const problem = problemOf(thrown);
  if (problem.status === 500) hub.report(callbackFailed('A request', thrown));
  return { status: problem.status, error: problem.describe() };
}
