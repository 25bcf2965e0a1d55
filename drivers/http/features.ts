import { TimeoutError } from '../../src/errors.js';
import { type LimitOptions, type LimitScope, Limits } from '../../src/limits/limits.js';
import type { Counter } from '../../src/queue/counter.js';
import { type QueueScope, queueOf } from '../../src/queue/job-filter.js';
import type { WaitOptions } from '../../src/queue/store-queue.js';
import { type ScheduleInfo, Schedules } from '../../src/schedules/schedules.js';
import type { NewJob } from '../../src/store/driver.js';
import { checkKeys, checkName, checkObject, checkSignal } from '../../src/values/checks.js';
import { parseDuration } from '../../src/values/duration.js';
import type { RunInfo, RunSummary } from '../../src/workflows/run-info.js';
import type { RunStart } from '../../src/workflows/run-operations.js';
import { type RunFilter, type RunId, WorkflowError, Workflows } from '../../src/workflows/workflows.js';
import { noTransactions } from './http-driver.js';
import type { Transport } from './transport.js';
import { LONG_POLL_MS } from './wire.js';

/** A queue's counter, which has no engine, and its way to the server. */
export interface Remote extends Counter {
  /** Rejects once the queue is closed. */
  transport(): Promise<Transport>;
  /** Aborted when the queue closes. Each wait has its own: an edge runtime ties one to the request that made it. */
  readonly waits: Set<AbortController>;
  /** Has this process's workers give back their prefetched jobs. */
  recall(): void;
}

export const SAFE = { isSafe: true };

/** The options with their queue named, since the server's own is another. */
export function scoped<Options extends QueueScope>(call: string, options: Options, own: string): Options {
  checkObject(call, options);
  // JSON would drop it, and so turn a tenant's limit into the whole queue's.
  if (call.startsWith('limits') && 'group' in options) checkName('group', options.group);
  return { ...options, queue: queueOf(options, own) };
}

/** Repeats a long poll until it gives something. */
export async function awaitEnd<Ending>(
  remote: Remote,
  call: string,
  id: string,
  options: WaitOptions,
): Promise<Ending> {
  checkKeys(call, options, ['timeout', 'signal']);
  const timeoutMs = options.timeout === undefined ? Infinity : parseDuration('timeout', options.timeout);
  const until = performance.now() + timeoutMs;
  const signal = checkSignal(options.signal);
  signal?.throwIfAborted();
  const stop = new AbortController();
  const abort = (): void => stop.abort(signal?.reason);
  signal?.addEventListener('abort', abort);
  remote.waits.add(stop);
  try {
    do {
      const holdMs = Math.ceil(Math.max(1, Math.min(LONG_POLL_MS, until - performance.now())));
      const transport = await remote.transport();
      const ending = await transport.read<Ending | undefined>(call, [id, holdMs], {
        holdMs,
        signal: stop.signal,
      });
      if (ending) return ending;
    } while (performance.now() < until);
  } finally {
    signal?.removeEventListener('abort', abort);
    remote.waits.delete(stop);
  }
  throw new TimeoutError('WAIT_TIMEOUT', `${id} did not end within ${timeoutMs} ms. It goes on.`);
}

/** The limits of a queue on a job server. */
export class HttpLimits extends Limits {
  readonly #remote: Remote;

  constructor(remote: Remote) {
    super(remote);
    this.#remote = remote;
  }

  override async set(options: LimitOptions): Promise<void> {
    await (await this.#remote.transport()).write(
      'limits.set',
      [scoped('limits.set', options, this.#remote.queue)],
      SAFE,
    );
    this.#remote.recall();
  }

  override async list(options: QueueScope = {}): Promise<LimitOptions[]> {
    return (await this.#remote.transport()).read('limits.list', [
      scoped('limits.list', options, this.#remote.queue),
    ]);
  }

  override async remove(scope: LimitScope = {}): Promise<boolean> {
    return (await this.#remote.transport()).write('limits.remove', [
      scoped('limits.remove', scope, this.#remote.queue),
    ]);
  }
}

/** The schedules of a queue on a job server. */
export class HttpSchedules<Jobs> extends Schedules<Jobs> {
  readonly #remote: Remote;

  constructor(remote: Remote) {
    super(remote);
    this.#remote = remote;
  }

  /** It is checked and serialized here as on a store, and only stored elsewhere. */
  override set(id: string, options: object): Promise<void> {
    const remote = this.#remote;
    const push = async ([job]: readonly NewJob[]): Promise<void> => {
      const { cron, every, timezone, missed, overlap } = options as Record<string, unknown>;
      const policy = { cron, every, timezone, missed, overlap };
      await (await remote.transport()).write('schedules.set', [remote.queue, id, policy, job], SAFE);
    };
    const submit: Counter['submit'] = (jobs, { source }) => remote.submit(jobs, { source, push });
    return new Schedules({ ...remote, submit }).set(id, options as never);
  }

  override async list(): Promise<ScheduleInfo<Jobs>[]> {
    const all = await (await this.#remote.transport()).read<ScheduleInfo[]>('schedules.list', [
      this.#remote.queue,
    ]);
    return all.map((info) => this.#decode(info));
  }

  override async get(id: string): Promise<ScheduleInfo<Jobs> | null> {
    const transport = await this.#remote.transport();
    const info = await transport.read<ScheduleInfo | null>('schedules.get', [this.#remote.queue, id]);
    return info && this.#decode(info);
  }

  override remove(id: string): Promise<boolean> {
    return this.#write('remove', id);
  }

  override pause(id: string): Promise<boolean> {
    return this.#write('pause', id);
  }

  override resume(id: string): Promise<boolean> {
    return this.#write('resume', id);
  }

  override runNow(id: string): Promise<string | null> {
    return this.#write('runNow', id);
  }

  async #write<Result>(call: string, id: string): Promise<Result> {
    return (await this.#remote.transport()).write(`schedules.${call}`, [this.#remote.queue, id]);
  }

  #decode(info: ScheduleInfo): ScheduleInfo<Jobs> {
    const payload = this.#remote.codec.decode('payload', info.payload as string | undefined);
    return { ...info, payload } as ScheduleInfo<Jobs>;
  }
}

/** The workflows of a job server. */
export class HttpWorkflows<Jobs> extends Workflows<Jobs, never> {
  readonly #remote: Remote;

  constructor(remote: Remote) {
    super(remote);
    this.#remote = remote;
  }

  override async get(id: string): Promise<RunInfo | null> {
    const run = await (await this.#remote.transport()).read<RunInfo | null>('workflows.get', [id]);
    return run && this.#decodeRun(run);
  }

  override async list(filter: RunFilter = {}): Promise<{ runs: RunSummary[]; cursor: string | null }> {
    return (await this.#remote.transport()).read('workflows.list', [filter]);
  }

  override async waitFor<Results>(id: RunId<Results>, options: WaitOptions = {}): Promise<Results> {
    const { run, results } = await awaitEnd<{ run?: RunInfo; results: object }>(
      this.#remote,
      'workflows.waitFor',
      id,
      options,
    );
    if (run) throw new WorkflowError(this.#decodeRun(run));
    if (Array.isArray(results)) return results.map((text) => this.#decode(text)) as Results;
    return Object.fromEntries(
      Object.entries(results).map(([name, text]) => [name, this.#decode(text)]),
    ) as Results;
  }

  override cancel(id: string): Promise<boolean> {
    return this.#write('cancel', id);
  }

  override retry(id: string): Promise<boolean> {
    return this.#write('retry', id);
  }

  override retryCompensation(id: string): Promise<boolean> {
    return this.#write('retryCompensation', id);
  }

  override remove(id: string): Promise<boolean> {
    return this.#write('remove', id);
  }

  protected override async save(
    { id, queue, blueprint, tx }: RunStart,
    jobs: readonly NewJob[],
  ): Promise<void> {
    if (tx !== undefined) throw noTransactions();
    const steps = blueprint.steps.map(({ name, reads, wiring }) => ({ name, reads, wiring }));
    const start = { id, queue, blueprint: { ...blueprint, steps }, jobs };
    await (await this.#remote.transport()).write('workflows.start', [start], SAFE);
  }

  async #write(call: string, id: string): Promise<boolean> {
    return (await this.#remote.transport()).write(`workflows.${call}`, [id]);
  }

  #decodeRun(run: RunInfo): RunInfo {
    return { ...run, steps: run.steps.map((step) => ({ ...step, result: this.#decode(step.result) })) };
  }

  #decode(text: unknown): unknown {
    return this.#remote.codec.decode('result', text as string | undefined);
  }
}
