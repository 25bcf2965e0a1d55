import { z } from 'zod';
import { type Route, route } from '../../server/http/route.js';
import type { Hub } from '../../server/hub.js';
import { listWorkers as listRemoteWorkers } from '../../server/ojs/roster.js';
import {
  HISTORY_RANGES,
  type History,
  type HistoryPoint,
  readHistories,
  TALLY_MS,
} from '../../store/history.js';
import { liveWorkers } from '../../store/workers.js';
import { checkName } from '../../values/checks.js';
import type { Charts, QueueRow } from '../wire.js';

/** The newest tallies are still on their way for this long after a step has ended. */
const TALLY_LAG_MS = 500;
const MIN_STEPS = 24;

/** The queue of each worker, once for each that it works on. */
async function workedQueues(hub: Hub): Promise<string[]> {
  const workers = await Promise.all([liveWorkers(hub.engine), listRemoteWorkers(hub)]);
  return workers.flat().flatMap(({ queues }) => queues ?? []);
}

/** The queues that have jobs, workers, or a schedule that was set through a server. */
export async function knownQueues(hub: Hub, worked?: readonly string[]): Promise<string[]> {
  const names = await Promise.all([
    hub.queue.listQueues(),
    hub.ticking.current(),
    worked ?? workedQueues(hub),
  ]);
  return [...new Set(names.flat())].sort();
}

async function describeQueues(hub: Hub): Promise<QueueRow[]> {
  const worked = await workedQueues(hub);
  const describe = async (queue: string): Promise<QueueRow> => {
    const [counts, oldestWaitMs, isPaused] = await Promise.all([
      hub.queue.stats({ queue }),
      hub.queue.oldestWaitMs({ queue }),
      hub.queue.isPaused({ queue }),
    ]);
    return {
      name: queue,
      counts,
      oldestWaitMs,
      isPaused,
      workers: worked.filter((each) => each === queue).length,
    };
  };
  const rows = await Promise.all((await knownQueues(hub, worked)).map(describe));
  // The queue that the server was opened on is listed even if nobody uses it.
  return rows.filter(
    ({ name, counts, workers, isPaused }) =>
      name !== hub.queue.name || isPaused || workers > 0 || Object.values(counts).some(Boolean),
  );
}

/** Drops the steps before any work, so that a short past is not squeezed against a chart's edge. */
function sinceFirstWork(histories: readonly History[]): History[] {
  const firsts = histories.map(({ points }) =>
    points.findIndex(
      ({ done, failed, retried }, index) =>
        done + failed + retried > 0 || index === points.length - MIN_STEPS,
    ),
  );
  const first = Math.min(...firsts);
  return histories.map(({ stepMs, points }) => ({ stepMs, points: points.slice(first) }));
}

/** Adds the queues up. A step with no tally in yet is left out, as it would look like a drop. */
function chartsOf(names: readonly string[], whole: readonly History[], now: number): Charts {
  const histories = sinceFirstWork(whole);
  const { stepMs, points } = histories[0] as History;
  const length = points.findLastIndex(({ at }) => at + TALLY_MS + TALLY_LAG_MS <= now) + 1;
  const column = <Value>(combine: (step: HistoryPoint[]) => Value): Value[] =>
    Array.from({ length }, (_, index) =>
      combine(histories.map((each) => each.points[index] as HistoryPoint)),
    );
  const total = (step: HistoryPoint[], of: (point: HistoryPoint) => number): number =>
    step.reduce((sum, point) => sum + of(point), 0);
  const ended = (point: HistoryPoint): number =>
    point.meanWaitMs === null ? 0 : point.done + point.failed + point.retried;
  return {
    stepMs,
    until: now - TALLY_LAG_MS - ((now - TALLY_LAG_MS) % TALLY_MS),
    at: points.slice(0, length).map(({ at }) => at),
    done: column((step) => total(step, ({ done }) => done)),
    failed: column((step) => total(step, ({ failed }) => failed)),
    retried: column((step) => total(step, ({ retried }) => retried)),
    meanWaitMs: column((step) =>
      step.some(ended)
        ? total(step, (point) => (point.meanWaitMs ?? 0) * ended(point)) / total(step, ended)
        : null,
    ),
    maxWaitMs: column((step) =>
      step.some(ended) ? Math.max(...step.map(({ maxWaitMs }) => maxWaitMs ?? 0)) : null,
    ),
    queues: names.map((name, index) => ({
      name,
      done: (histories[index] as History).points.slice(0, length).map(({ done }) => done),
    })),
  };
}

export const queueRoutes: Route[] = [
  route('GET /dashboard/queues', { handle: ({ hub }) => describeQueues(hub) }),

  route('GET /dashboard/charts', {
    query: z.object({ queue: z.string().min(1).optional(), range: z.enum(HISTORY_RANGES).default('15m') }),
    async handle({ hub, query: { queue, range } }) {
      const names = queue === undefined ? await knownQueues(hub) : [checkName('queue', queue)];
      return chartsOf(names, await readHistories(hub.engine.link, names, range), hub.driver.now());
    },
  }),

  ...(['pause', 'resume'] as const).map((action) =>
    route(`POST /dashboard/queues/${action}`, {
      body: z.strictObject({ queue: z.string(), group: z.string().optional() }),
      handle: async ({ hub, body }) => hub.queue[action](body).then(() => ({ changed: 1 })),
    }),
  ),
];
