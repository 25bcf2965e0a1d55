import { QueueError } from '../errors.js';
import type { Meta, PayloadField, UntypedJobs } from '../queue/job-map.js';
import { type MiddlewareChain, runChain } from '../queue/middleware.js';
import type { PushContext } from '../queue/producer.js';
import type { Setup } from '../queue/queue-options.js';
import type { Driver, Reservation } from '../store/driver.js';
import { encodeData } from '../store/job-data.js';
import {
  checkInteger,
  checkKeys,
  checkName,
  checkObject,
  checkSignal,
  show,
  wrong,
} from '../values/checks.js';
import { newId } from '../values/id.js';
import { Execution } from '../worker/execution.js';
import type { Stations } from '../worker/handlers.js';
import { type ExecChain, invoke } from '../worker/invoke.js';
import type { Outgoing } from '../worker/outbox.js';

/** A job that is made up for `perform`. */
export type MadeUpJob<Payload> = PayloadField<Payload> & {
  id?: string | undefined;
  /** Default 1. */
  attempt?: number | undefined;
  meta?: Meta | undefined;
  group?: string | undefined;
  tags?: readonly string[] | undefined;
  parentResults?: readonly unknown[] | undefined;
  /** When it aborts, so does the job's signal, as for a cancel. */
  signal?: AbortSignal | undefined;
};

/** What `perform` uses of its queue. */
export interface Stage {
  readonly setup: Setup;
  readonly stations: Stations;
  readonly chain: ExecChain;
  readonly pushChain: MiddlewareChain<PushContext<UntypedJobs>>;
  now(): number;
}

/** Runs a handler in a worker's own kind of execution, whose writes go nowhere. */
export async function perform(
  { setup, stations, chain, pushChain, now }: Stage,
  name: string,
  job: MadeUpJob<unknown>,
): Promise<unknown> {
  checkKeys('perform', job, ['payload', 'id', 'attempt', 'meta', 'group', 'tags', 'parentResults', 'signal']);
  const station = stations.get(name);
  if (!station)
    throw new QueueError('MISSING_HANDLER', `This queue has no handler for ${show(name)}. Set it first.`);
  const signal = checkSignal(job.signal);
  const traits = { name: 'test', reserveBatch: 1, reservesInFlight: 1 };
  const driver: Partial<Driver> = { traits, now, amend: async () => 'ok' };
  let completed: { result: unknown } | undefined;
  // Only `job.complete` ends the execution as done.
  const settle = (outgoing: Outgoing | undefined): void => {
    if (outgoing?.outcome !== 'done') return;
    completed = { result: setup.codec.decode('result', outgoing.state.result) };
    outgoing.sender?.settled(outgoing, 'ok');
  };
  const execution = new Execution(reservationOf(setup, name, await asAdded(setup, pushChain, name, job)), {
    setup,
    driver: driver as Driver,
    send: (outgoing) => void Promise.resolve(outgoing).then(settle),
  });

  const cancel = (): void => execution.lose('cancelled');
  if (signal?.aborted) cancel();
  signal?.addEventListener('abort', cancel);
  try {
    const result = await invoke(execution, station, chain);
    return completed ? completed.result : setup.codec.decode('result', setup.codec.encode('result', result));
  } finally {
    signal?.removeEventListener('abort', cancel);
  }
}

/** Exec middleware counts on what push middleware did, such as the stamp of a version. The given `meta` stands. */
async function asAdded(
  { defaults }: Setup,
  pushChain: Stage['pushChain'],
  name: string,
  job: MadeUpJob<unknown>,
): Promise<MadeUpJob<unknown> & { id: string }> {
  if (job.meta !== undefined) checkObject('"meta"', job.meta);
  const entry = { id: checkName('id', job.id ?? newId()), name, queue: defaults.of(name).placement.queue };
  const context: PushContext<UntypedJobs> = {
    ...entry,
    payload: job.payload,
    group: job.group,
    tags: job.tags,
    meta: { ...job.meta },
    source: 'add',
    tx: undefined,
    batch: [entry],
  };
  await runChain(pushChain.entries(), context, () => entry.id);
  const { id, payload, group, tags, meta } = context;
  return { ...job, id, payload, group, tags, meta: { ...meta, ...job.meta } };
}

function reservationOf(
  { codec, defaults }: Setup,
  name: string,
  job: MadeUpJob<unknown> & { id: string },
): Reservation {
  const { payload, id, attempt = 1, meta, group, tags, parentResults = [] } = job;
  if (!Array.isArray(parentResults as unknown)) throw wrong('parentResults', 'an array', parentResults);
  const { queue, spec } = defaults.place(name, { meta, group, tags });
  return {
    id,
    name,
    queue,
    spec,
    payload: codec.encode('payload', payload),
    state: encodeData({ failures: checkInteger('attempt', attempt, 1) - 1 }),
    parentResults: () => parentResults.map((result) => ['', codec.encode('result', result)]),
  };
}
