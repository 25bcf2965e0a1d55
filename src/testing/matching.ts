import { AssertionError } from 'node:assert';
import { inspect, isDeepStrictEqual } from 'node:util';
import type { JobInfo } from '../queue/job-info.js';
import type { JobName, Meta, PayloadOf, ResultOf } from '../queue/job-map.js';
import { JOB_STATUSES, type JobStatus } from '../store/store.js';
import { checkChoice, checkInteger, checkKeys, checkName } from '../values/checks.js';

/**
 * What a value must be like. An object needs only the keys given, at any depth; an array needs the same
 * length. A function tests the value in its place, and a `RegExp` tests a string.
 */
export type Pattern<Value> =
  | ((value: Value) => boolean)
  | (unknown extends Value
      ? object | string | number | bigint | boolean | null | undefined
      : Value extends string
        ? Value | RegExp
        : Value extends Date | Uint8Array | ReadonlyMap<unknown, unknown> | ReadonlySet<unknown>
          ? Value
          : Value extends object
            ? { readonly [Key in keyof Value]?: Pattern<Value[Key]> }
            : Value);

/** What a job must be like. All that is given must hold. */
export interface JobMatch<Jobs, Name extends JobName<Jobs>> {
  id?: string;
  payload?: Pattern<PayloadOf<Jobs, Name>>;
  result?: Pattern<ResultOf<Jobs, Name>>;
  status?: JobStatus;
  queue?: Pattern<string>;
  group?: Pattern<string | undefined>;
  priority?: Pattern<number>;
  attempt?: Pattern<number>;
  tags?: Pattern<readonly string[]>;
  meta?: Pattern<Meta>;
  /** When a job that has yet to run is due. */
  runAt?: Pattern<Date | undefined>;
  /** The last error: its name, its code or a part of its message. */
  error?: string | RegExp;
}

/** What an assertion looks for. */
export interface Expectation<Jobs, Name extends JobName<Jobs>> extends JobMatch<Jobs, Name> {
  /** Exactly this many jobs must match, 1 or more. Default: at least one. */
  count?: number;
}

/** Which jobs an assertion is about, and how its message says so. */
export interface Claim {
  readonly verb: string;
  holds(job: JobInfo): boolean;
}

type Match = Readonly<Record<string, unknown>>;

const FIELDS = [
  'id',
  'payload',
  'result',
  'status',
  'queue',
  'group',
  'priority',
  'attempt',
  'tags',
  'meta',
  'runAt',
];
const MAX_SHOWN = 20;

export function select(jobs: readonly JobInfo[], name: string | undefined, match: Match): JobInfo[] {
  if (name !== undefined) checkName('name', name);
  checkKeys('A match', match, [...FIELDS, 'error']);
  const { error, ...fields }: Record<string, unknown> = match;
  if (fields.status !== undefined) fields.status = checkChoice('status', fields.status, JOB_STATUSES);
  return jobs.filter(
    (job) =>
      (name === undefined || job.name === name) &&
      (error === undefined || hasError(job, error)) &&
      fits(job, fields),
  );
}

/** Gives the first job that matches, or throws an error whose stack starts at the caller of `caller`. */
export function expectJobs(
  jobs: readonly JobInfo[],
  claim: Claim,
  name: string,
  expectation: Match,
  caller: Caller,
): JobInfo {
  checkName('name', name);
  checkKeys('An assertion', expectation, [...FIELDS, 'error', 'count']);
  const { count, ...match } = expectation;
  if (count !== undefined) checkInteger('count', count, 1);
  const found = select(jobs, name, match).filter(claim.holds);
  if (found[0] && found.length === (count ?? found.length)) return found[0];
  const wanted =
    count === undefined || count === 1
      ? `${count ? 'exactly one' : 'a'} "${name}" job`
      : `${count} "${name}" jobs`;
  // Those of the name are the likeliest to be near misses.
  const ordered = jobs.toSorted((a, b) => Number(b.name === name) - Number(a.name === name));
  const held = jobs.length === 0 ? 'The queue has no jobs.' : `The queue has:\n${list(ordered, match)}`;
  const message = `Expected ${wanted}${like(match)} to have ${claim.verb}, but found ${found.length || 'none'}. ${held}`;
  throw new AssertionError({ message, stackStartFn: caller });
}

export function expectNone(
  jobs: readonly JobInfo[],
  name: string | undefined,
  match: Match,
  caller: Caller,
): void {
  const found = select(jobs, name, match);
  if (found.length === 0) return;
  const message = `Expected no ${name === undefined ? '' : `"${name}" `}job${like(match)} to have been enqueued, but found:\n${list(found, match)}`;
  throw new AssertionError({ message, stackStartFn: caller });
}

type Caller = (...args: never[]) => unknown;

function fits(value: unknown, pattern: unknown): boolean {
  if (typeof pattern === 'function') return Boolean(pattern(value));
  const kind = kindOf(pattern);
  if (kind === 'RegExp') return typeof value === 'string' && value.search(pattern as RegExp) >= 0;
  if (kind !== kindOf(value)) return false;
  if (kind === 'Date') return Number(value) === Number(pattern);
  if (kind !== 'Object' && kind !== 'Array') return isDeepStrictEqual(value, pattern);
  if (kind === 'Array' && (value as unknown[]).length !== (pattern as unknown[]).length) return false;
  return Object.entries(pattern as Match).every(([key, part]) => fits((value as Match)[key], part));
}

/** By its tag, since `instanceof` fails across the realms of Jest. */
function kindOf(value: unknown): string {
  return Object.prototype.toString.call(value).slice(8, -1);
}

function hasError({ errors }: JobInfo, wanted: unknown): boolean {
  const last = errors.at(-1);
  if (!last) return false;
  const texts = [last.name, last.code, last.message];
  return (
    texts.some((text) => fits(text, wanted)) || (typeof wanted === 'string' && last.message.includes(wanted))
  );
}

function like(match: Match): string {
  return Object.keys(match).length > 0 ? ` like ${print(match)}` : '';
}

/** A line for each job, with its payload, its last error and every field that was asked about. */
function list(jobs: readonly JobInfo[], match: Match): string {
  const keys = FIELDS.filter((key) => key === 'payload' || (key in match && key !== 'status'));
  const lines = jobs.slice(0, MAX_SHOWN).map((job) => {
    const fields = Object.fromEntries(keys.map((key) => [key, job[key as keyof JobInfo]]));
    const last = job.errors.at(-1);
    const error = last ? `; attempt ${last.attempt} threw ${last.name}: ${last.message}` : '';
    return `  ${job.name} (${job.status}${job.blockedOn ? ` on ${job.blockedOn}` : ''}) ${print(fields)}${error}`;
  });
  if (jobs.length > MAX_SHOWN) lines.push(`  and ${jobs.length - MAX_SHOWN} more`);
  return lines.join('\n');
}

function print(value: unknown): string {
  return inspect(value, {
    depth: 6,
    breakLength: Infinity,
    compact: true,
    maxStringLength: 200,
    maxArrayLength: 20,
  });
}
