/** What the dashboard's routes send to its page. Times are milliseconds since the epoch, and values are text. */
import type { JobStatus } from '../store/store.js';

export interface QueueRow {
  readonly name: string;
  readonly counts: Record<JobStatus, number>;
  readonly oldestWaitMs: number;
  readonly isPaused: boolean;
  readonly workers: number;
}

/** Columns of equal length. Counts are for each step. */
export interface Charts {
  readonly stepMs: number;
  /** Up to when the counts are in. */
  readonly until: number;
  readonly at: number[];
  readonly done: number[];
  readonly failed: number[];
  readonly retried: number[];
  readonly meanWaitMs: (number | null)[];
  readonly maxWaitMs: (number | null)[];
  /** The `done` column of each queue. */
  readonly queues: { readonly name: string; readonly done: number[] }[];
}

export interface JobRow {
  readonly id: string;
  readonly queue: string;
  readonly name: string;
  readonly status: JobStatus;
  readonly attempt: number;
  readonly createdAt: number;
  /** When it entered its status, or if it is delayed, when it is due. */
  readonly at: number;
  readonly payload: string;
  readonly error: string | undefined;
}

/** One line of a search. One is sent for each read, even with no jobs. */
export interface Found {
  readonly jobs: JobRow[];
}

export interface Attempt {
  readonly attempt: number;
  readonly at: number;
  readonly name: string;
  readonly message: string;
  readonly code: string | undefined;
  readonly stack: string | undefined;
}

export interface JobView extends Pick<JobRow, 'id' | 'queue' | 'name' | 'status' | 'attempt' | 'createdAt'> {
  readonly values: Record<'payload' | 'result' | 'progress' | 'meta', string | undefined>;
  readonly errors: Attempt[];
  readonly priority: number;
  readonly crashes: number;
  readonly tags: readonly string[];
  readonly group: string | undefined;
  readonly unique: string | undefined;
  readonly blockedOn: string | undefined;
  readonly scheduleId: string | undefined;
  readonly workflowId: string | undefined;
  readonly unreadable: string | undefined;
  readonly runAt: number | undefined;
  readonly startedAt: number | undefined;
  readonly finishedAt: number | undefined;
  readonly expiresAt: number | undefined;
  readonly deadline: number | undefined;
}

/** The failed jobs whose last errors differ only in numbers and ids. */
export interface Failure {
  readonly error: string;
  readonly names: string[];
  readonly latestId: string;
  readonly lastAt: number;
  readonly firstAt: number;
  readonly count: number;
}

/** One line of the grouping, which replaces the line before. `others` are in no listed group. */
export interface Failures {
  readonly groups: Failure[];
  readonly others: number;
}

export interface RunRow {
  readonly id: string;
  readonly name: string;
  readonly queue: string;
  readonly status: 'running' | 'done' | 'failed' | 'cancelled';
  readonly error: string | undefined;
  readonly compensation: 'running' | 'failed' | undefined;
  readonly stepCount: number;
  readonly doneCount: number;
  readonly createdAt: number;
  readonly finishedAt: number | undefined;
}

/** A step, a point where steps meet, or the steps of a column that are too many to draw. */
export type Box =
  | { readonly kind: 'step'; readonly name: string; readonly status: string; readonly jobId: string }
  | { readonly kind: 'join' }
  | { readonly kind: 'more'; readonly count: number; readonly done: number };

export type Place = readonly [column: number, row: number];

export interface Drawing {
  readonly columns: Box[][];
  readonly edges: (readonly [from: Place, to: Place])[];
  /** Steps past the last column. */
  readonly undrawn: number;
}

export interface RunView extends RunRow {
  readonly drawing: Drawing;
}

export interface ScheduleRow {
  readonly id: string;
  readonly queue: string;
  readonly name: string;
  readonly cron: string | undefined;
  readonly timezone: string | undefined;
  readonly everyMs: number | undefined;
  readonly isPaused: boolean;
  readonly nextRuns: number[];
  readonly lastRunAt: number | undefined;
  readonly lastJobId: string | undefined;
}

export interface LimitRow {
  readonly queue: string;
  readonly group?: string | undefined;
  readonly eachGroup?: boolean | undefined;
  readonly concurrency?: number | undefined;
  readonly weight?: number | undefined;
  readonly rate?: { readonly max: number; readonly perMs: number } | undefined;
}

export interface GroupRow {
  readonly queue: string;
  readonly group: string;
  readonly isPaused: boolean;
  readonly running: number;
  readonly waiting: number;
  /** More are waiting than were counted. */
  readonly hasMore: boolean;
}

export interface LimitsView {
  readonly queues: string[];
  readonly limits: LimitRow[];
  readonly groups: GroupRow[];
  readonly hasMoreGroups: boolean;
}

export interface WorkerRow {
  readonly id: string;
  readonly queues: readonly string[];
  readonly host: string | undefined;
  readonly pid?: number | undefined;
  readonly startedAt?: number | undefined;
  readonly seenAt: number;
  readonly state: 'live' | 'silent' | 'remote';
  readonly jobCount: number;
  readonly jobs: {
    readonly id: string;
    readonly queue: string;
    readonly name: string;
    readonly takenAt: number;
  }[];
}
