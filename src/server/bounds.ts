import type { StoreQueue } from '../queue/store-queue.js';
import type { NewJob } from '../store/driver.js';
import type { JobStatus } from '../store/store.js';
import { Problem } from './http/problem.js';
import { Shared } from './shared.js';

/** How many jobs may wait in a queue, and from which share of that on producers are warned. */
export interface Bound {
  readonly maxDepth: number;
  readonly warnFrom: number;
}

/** The jobs that have yet to run. */
export function depthOf({ waiting, delayed, blocked }: Record<JobStatus, number>): number {
  return waiting + delayed + blocked;
}

/** Refuses adds to queues that are full. */
export class Bounds extends Shared<Bound, ReadonlyMap<string, Bound>> {
  readonly #queue: StoreQueue;
  /** By queue: how many jobs this server has let in, and for how many of those the write is over. */
  readonly #tallies = new Map<string, { admitted: number; ended: number }>();

  constructor(queue: StoreQueue) {
    super(
      queue.records('server:bounds'),
      (records) => new Map(records.map(({ key, value }) => [key, value])),
    );
    this.#queue = queue;
  }

  /** Stores the jobs if all fit. Those on their way count as stored, so one server never overshoots. */
  async admit<Result>(
    jobs: readonly NewJob[],
    store: () => Promise<Result>,
  ): Promise<{ result: Result; headers?: Record<string, string> | undefined }> {
    const bounds = await this.current();
    if (bounds.size === 0) return { result: await store() };
    const counts = new Map<string, number>();
    for (const { queue } of jobs) if (bounds.has(queue)) counts.set(queue, (counts.get(queue) ?? 0) + 1);
    const afterwards: (() => void)[] = [];
    let headers: Record<string, string> | undefined;
    try {
      for (const [queue, count] of counts) {
        const { maxDepth, warnFrom } = bounds.get(queue) as Bound;
        const tally = this.#tallies.get(queue) ?? { admitted: 0, ended: 0 };
        this.#tallies.set(queue, tally);
        const { ended } = tally;
        const depth = depthOf(await this.#queue.stats({ queue })) + tally.admitted - ended;
        if (depth + count > maxDepth) throw full(queue, depth, maxDepth);
        tally.admitted += count;
        afterwards.push(() => {
          tally.ended += count;
        });
        const pressure = (depth + count) / maxDepth;
        if (pressure >= warnFrom)
          headers = { ...headersOf(depth + count, maxDepth), 'X-OJS-Queue-Pressure': pressure.toFixed(2) };
      }
      return { result: await store(), headers };
    } finally {
      for (const task of afterwards) task();
    }
  }
}

function headersOf(depth: number, bound: number): Record<string, string> {
  return { 'X-OJS-Queue-Depth': String(depth), 'X-OJS-Queue-Bound': String(bound) };
}

function full(queue: string, depth: number, bound: number): Problem {
  return new Problem(429, 'QUEUE_FULL', `Queue "${queue}" holds ${depth} of at most ${bound} jobs.`, {
    details: { queue, depth, bound, jobmap_code: 'RATE_LIMITED', retry_after_ms: 1000 },
    headers: { ...headersOf(depth, bound), 'Retry-After': '1' },
  });
}
