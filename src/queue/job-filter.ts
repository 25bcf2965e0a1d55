import { OptionError } from '../errors.js';
import type { Link } from '../store/link.js';
import { type Criteria, type Match, search } from '../store/listing.js';
import { JOB_STATUSES, type JobStatus, type StoredJob } from '../store/store.js';
import { checkChoice, checkInteger, checkName, wrong } from '../values/checks.js';
import { type Instant, parseInstant } from '../values/instant.js';

/** Which queue a call concerns. */
export interface QueueScope {
  /** Another queue of the namespace. Default: this queue. */
  queue?: string | undefined;
}

/** What jobs must match. All that is given must hold. */
export interface JobFilter<Name extends string = string> extends QueueScope {
  name?: Name | undefined;
  group?: string | undefined;
  tag?: string | undefined;
  /** Text anywhere in the serialized payload, in any letter case. */
  text?: string | undefined;
  /** Added at this time or later. */
  createdAfter?: Instant | undefined;
  createdBefore?: Instant | undefined;
  /** Ended at this time or later. */
  finishedAfter?: Instant | undefined;
  finishedBefore?: Instant | undefined;
}

/** Which page of a list to read. */
export interface PageOptions {
  /**
   * Default `'asc'`. With one `status`, that is the order in which waiting jobs will run, delayed
   * ones fall due and finished ones ended; otherwise the order in which they were added.
   */
  order?: 'asc' | 'desc' | undefined;
  /** From 1 to 1,000. Default 100. */
  limit?: number | undefined;
  /** The `cursor` of the page before. */
  cursor?: string | null | undefined;
}

/** The filter of `listJobs`. */
export interface ListOptions<Name extends string = string> extends JobFilter<Name>, PageOptions {
  status?: JobStatus | readonly JobStatus[] | undefined;
}

/** A page of jobs. */
export interface JobPage<Info> {
  readonly jobs: Info[];
  /** Pass it to get the next page. `null` on the last. */
  readonly cursor: string | null;
}

const TIME_KEYS = ['createdAfter', 'createdBefore', 'finishedAfter', 'finishedBefore'] as const;
const LABEL_KEYS = ['name', 'group', 'tag'] as const;
const FILTERED_PAGE = 1000;

export const FILTER_OPTIONS = [...LABEL_KEYS, 'text', ...TIME_KEYS] as const satisfies (keyof JobFilter)[];
export const PAGE_OPTIONS = ['order', 'limit', 'cursor'] as const satisfies (keyof PageOptions)[];

export function queueOf({ queue }: QueueScope, own: string): string {
  return queue === undefined ? own : checkName('queue', queue);
}

export function readFilter(filter: ListOptions): Criteria {
  const { status, text } = filter;
  if (text !== undefined && typeof text !== 'string') throw wrong('text', 'a string', text);
  const criteria: { -readonly [Key in keyof Criteria]: Criteria[Key] } = { text };
  if (status !== undefined) criteria.statuses = readStatuses(status, JOB_STATUSES);
  for (const key of LABEL_KEYS) if (filter[key] !== undefined) criteria[key] = checkName(key, filter[key]);
  for (const key of TIME_KEYS) if (filter[key] !== undefined) criteria[key] = parseInstant(key, filter[key]);
  return criteria;
}

/** Reads one status or several. */
export function readStatuses(status: unknown, choices: readonly JobStatus[]): JobStatus[] {
  const statuses = new Set([status].flat().map((each) => checkChoice('status', each, choices)));
  if (statuses.size === 0) throw new OptionError('"status" cannot be an empty list.');
  return [...statuses];
}

export async function readPage(link: Link, queue: string, options: ListOptions): Promise<JobPage<StoredJob>> {
  const limit = checkInteger('limit', options.limit ?? 100, 1, 1000);
  const descending = checkChoice('order', options.order ?? 'asc', ['asc', 'desc']) === 'desc';
  const isFiltered =
    Array.isArray(options.status) || FILTER_OPTIONS.some((key) => options[key] !== undefined);
  const pageSize = isFiltered ? FILTERED_PAGE : Math.min(limit + 1, FILTERED_PAGE);
  const request = {
    queue,
    criteria: readFilter(options),
    descending,
    pageSize,
    cursor: options.cursor ?? undefined,
  };

  // One match past the page tells whether another page follows.
  const found: Match[] = [];
  for await (const matches of search(link, request)) if (found.push(...matches) > limit) break;
  const jobs: StoredJob[] = [];
  for (const match of found.slice(0, limit)) {
    const job = await link.withPayload(match.job);
    if (job) jobs.push(job);
  }
  return { jobs, cursor: found.length > limit ? (found[limit - 1] as Match).cursor() : null };
}
