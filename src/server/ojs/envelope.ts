import type { JobSpec, JobState } from '../../store/job-data.js';
import type { Fields } from './shapes.js';

/** The hold of a job that was added as `pending`. */
export const ACTIVATION_HOLD = 'activation:';

/** What the protocol says of a job and the engine has no word for. Only jobs added over it have one. */
export interface Envelope {
  /** The payload is the list of arguments, not the only one. */
  readonly isSpread?: true | undefined;
  /** Once discarded, it is in the dead-letter list. */
  readonly isDeadLetter?: true | undefined;
  readonly leaseMs?: number | undefined;
  readonly scheduledAt?: number | undefined;
  /** Kept when the caller chose the id, whose time then says nothing. */
  readonly createdAt?: number | undefined;
  /** Top-level fields that the protocol does not know. */
  readonly extra?: Fields | undefined;
  /** For the job of a cron entry: that entry, as it was sent. */
  readonly cron?:
    | { readonly expression: string; readonly overlap: string; readonly createdAt: number }
    | undefined;
}

/** What the protocol keeps of a job's runs. */
export interface RunNotes {
  /** The last heartbeat that named the job. */
  readonly beatAt?: number | undefined;
  readonly retryDelayMs?: number | undefined;
}

export function envelopeOf({ envelope }: JobSpec): Envelope | undefined {
  return envelope as Envelope | undefined;
}

export function notesOf({ envelope }: JobState): RunNotes {
  return (envelope ?? {}) as RunNotes;
}

export function withNotes(state: JobState, notes: RunNotes): JobState {
  return { ...state, envelope: { ...notesOf(state), ...notes } };
}

/** A failed job is a dead letter unless it was added over the protocol with a policy that says otherwise. */
export function isDeadLetter(spec: JobSpec): boolean {
  return spec.envelope === undefined || envelopeOf(spec)?.isDeadLetter === true;
}
