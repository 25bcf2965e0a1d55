import { Alarm } from '../../src/values/timers.js';
import type { Row } from '../sql/rows.js';

const MIN_PAUSE_MS = 5;
/** Looking every 100 ms, an idle worker took 2% of a core. */
const MAX_PAUSE_MS = 400;
/** Past this many signals, a watcher clears them. */
const MAX_SIGNALS = 200;

/** The table of signals, to which a commit appends a row for each queue that it notifies. */
export interface Signals {
  /** For each queue: its name, and the count, lowest id and highest id of its rows. */
  summarize(): Promise<Row[]>;
  /** Deletes a batch of the rows below this id, and gives how many. */
  clearBelow(id: number): Promise<number>;
}

/**
 * MySQL has no notifications, so one small query stands in for all of a process's queues: often after
 * a change, and seldom at rest. Ids can commit out of order, so the rows are also counted.
 */
export function watchSignals(signals: Signals, listener: (queue?: string) => void): () => void {
  const alarm = new Alarm(() => void look(), { keepsAlive: false });
  let seen = new Map<string, string>();
  let lowestSeen: number | undefined;
  let changedAt = performance.now();
  let isStopped = false;

  async function look(): Promise<void> {
    await compare().catch(() => {
      // The workers' own calls report the outage.
      lowestSeen = undefined;
    });
    const pauseMs = Math.max(MIN_PAUSE_MS, (performance.now() - changedAt) / 8);
    if (!isStopped) alarm.ringWithin(Math.min(MAX_PAUSE_MS, pauseMs));
  }

  async function compare(): Promise<void> {
    const rows = await signals.summarize();
    if (isStopped) return;
    const column = (index: number): number[] => rows.map((row) => Number(row[index]));
    const current = new Map(rows.map(([queue, ...numbers]) => [String(queue), numbers.join()]));
    const changed = [...current.keys()].filter((queue) => current.get(queue) !== seen.get(queue));
    const lowest = Math.min(...column(2));
    // Rows were cleared, and perhaps some that were never seen here.
    if (lowest !== lowestSeen) listener();
    else for (const queue of changed) listener(queue);
    if (changed.length > 0) changedAt = performance.now();
    [seen, lowestSeen] = [current, lowest];
    if (column(1).reduce((sum, count) => sum + count, 0) <= MAX_SIGNALS) return;
    const highest = Math.max(...column(3));
    while (!isStopped && (await signals.clearBelow(highest)) > 0);
  }

  alarm.ringWithin(0);
  return () => {
    isStopped = true;
    alarm.clear();
  };
}
