import type { AnyEvent, OperationEvent } from '../../queue/events.js';
import type { UntypedJobs } from '../../queue/job-map.js';

// biome-ignore format: compact
export const AUDIT_EVENTS = [
  'added', 'duplicate', 'started', 'done', 'errored', 'failed', 'cancelled', 'recovered',
  'replayed', 'removed', 'purged', 'paused', 'resumed', 'lost',
] as const;

/** What happened. `errored` is a failed attempt that is retried, and `lost` counts entries that could not be kept. */
export type AuditEvent = (typeof AUDIT_EVENTS)[number];

/** One thing that happened. */
export interface AuditEntry {
  /** Its number in the namespace's log, from 1. */
  readonly seq: number;
  /** By the clock of the process that did it. */
  readonly at: Date;
  readonly event: AuditEvent;
  /** The queue object that did it. */
  readonly workerId: string;
  readonly jobId?: string;
  readonly name?: string;
  readonly queue?: string;
  readonly group?: string;
  readonly attempt?: number;
  /** How many jobs a call for a whole queue changed. */
  readonly count?: number;
  readonly error?: { readonly name: string; readonly message: string };
  /** The job was added inside the user's transaction, and so is there only if that was committed. */
  readonly inTransaction?: true;
  /** What the `actor` option gave. */
  readonly actor?: string;
  /** With the `payloads` option, on `added`. */
  readonly payload?: unknown;
}

/** An entry as it is stored. `payload` is serialized. */
export type Line = {
  -readonly [Key in Exclude<keyof AuditEntry, 'seq' | 'at' | 'event' | 'workerId' | 'payload'>]?:
    | AuditEntry[Key]
    | undefined;
} & { at: number; event: AuditEvent; payload?: string | undefined };

const MAX_TEXT = 500;

const OPERATIONS: Readonly<Record<OperationEvent['operation'], AuditEvent>> = {
  replay: 'replayed',
  replayAll: 'replayed',
  remove: 'removed',
  purge: 'purged',
  pause: 'paused',
  resume: 'resumed',
};

/** The entry for an event of the queue, if it makes one. */
export function lineOf(...[kind, event]: AnyEvent<UntypedJobs>): Line | undefined {
  switch (kind) {
    case 'afterPush': {
      const line = about(event, event.duplicate ? 'duplicate' : 'added');
      return event.inTransaction ? { ...line, inTransaction: true } : line;
    }
    case 'beforeExec':
      return about(event, 'started');
    case 'afterExec':
      return about(event, 'done');
    case 'afterError':
      return event.willRetry ? { ...about(event, 'errored'), error: describe(event.error) } : undefined;
    case 'afterFail':
      return { ...about(event, 'failed'), error: describe(event.error) };
    case 'afterCancel':
      return about(event, 'cancelled');
    case 'afterRecover':
      return about(event, 'recovered');
    case 'afterOperation': {
      const { operation, id, queue, group, count } = event;
      return { at: Date.now(), event: OPERATIONS[operation], jobId: id, queue, group, count };
    }
    default:
      return undefined;
  }
}

export function shorten(text: unknown): string {
  return String(text).slice(0, MAX_TEXT);
}

function about(job: { id: string; name: string; queue: string; attempt?: number }, event: AuditEvent): Line {
  return { at: Date.now(), event, jobId: job.id, name: job.name, queue: job.queue, attempt: job.attempt };
}

function describe({ name, message }: Error): Line['error'] {
  return { name: shorten(name), message: shorten(message) };
}
