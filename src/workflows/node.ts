/** The place of a node in its graph, which never changes. */
export interface Wiring {
  /** The nodes that come directly after it. */
  readonly next: readonly number[];
  /** How many come directly before it. */
  readonly needs: number;
  /** A join whose failure does not break the nodes after it: it only tells a batch's callbacks how the members ended. */
  readonly isVerdict?: true;
  /** For a callback: the verdicts on which it runs. */
  readonly on?: 'always' | 'success' | 'failure';
  readonly canUndo?: true;
}

/** How a node ended. */
export type NodeEnd = 'done' | 'skipped' | 'failed' | 'cancelled';

/** What the nodes before a node have come to so far. */
export interface Arrivals {
  readonly count: number;
  /** One failed or was cancelled. */
  readonly isBroken?: true | undefined;
  /** One that is a verdict did. */
  readonly isAlarmed?: true | undefined;
  /** One is done, and not skipped. */
  readonly isFed?: true | undefined;
}

/** Why a step or run did not end as done. */
export interface Reason {
  readonly step: string | undefined;
  readonly name: string;
  readonly message: string;
  readonly code: string | undefined;
}

/** A step or join of a run, as stored. */
export interface Node extends Wiring {
  /** A join has none. */
  readonly job?: {
    readonly id: string;
    readonly name: string;
    readonly delayMs?: number;
    readonly runAt?: number;
  };
  /** Absent while it is blocked. */
  status?: NodeEnd | 'released' | 'compensated' | undefined;
  arrivals?: Arrivals | undefined;
  /** Its place among the steps that are done, in the order they ended. */
  order?: number | undefined;
  reason?: Reason | undefined;
  undo?:
    | { readonly id: string; readonly status: 'released' | NodeEnd; readonly reason?: Reason | undefined }
    | undefined;
}

/** Whether all nodes before it have ended. */
export function isReached(node: Node): boolean {
  return (node.arrivals?.count ?? 0) === node.needs;
}

/** A node's arrivals after one more of the nodes before it has ended. */
export function arrive({ arrivals = { count: 0 } }: Node, from: Node): Arrivals {
  const hasFailed = from.status === 'failed' || from.status === 'cancelled';
  const mark = hasFailed ? (from.isVerdict ? 'isAlarmed' : 'isBroken') : from.status === 'done' && 'isFed';
  return { ...arrivals, count: arrivals.count + 1, ...(mark && { [mark]: true }) };
}

/** What becomes of a blocked node once it is reached. In a run that is halted, no more steps start. */
export function decide({ job, needs, on, arrivals }: Node, isHalted: boolean): NodeEnd | 'released' {
  if (arrivals?.isBroken || isHalted) return 'cancelled';
  if (on)
    return on === 'always' || (on === 'failure') === (arrivals?.isAlarmed ?? false) ? 'released' : 'skipped';
  if (needs > 0 && !arrivals?.isFed) return 'skipped';
  return job ? 'released' : 'done';
}
