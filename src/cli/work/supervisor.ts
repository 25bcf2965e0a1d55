import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import type { Queue } from '../../queue/queue.js';
import { type Deferred, deferred, settlesWithin, sleep } from '../../values/timers.js';
import { EXIT } from '../exit.js';
import { onStopSignal, STOP_SIGNALS } from '../signals.js';
import { type HealthFlags, serveHealth, type WorkerHealth } from './health.js';
import type { WorkLog } from './log.js';

type Order = { readonly type: 'stop'; readonly isUrgent: boolean } | { readonly type: 'check' };
type Report = { readonly type: 'started' } | { readonly type: 'health'; readonly health: WorkerHealth };

interface Plan extends HealthFlags {
  readonly count: number;
  readonly graceMs: number;
  readonly drain?: boolean;
}

/** After its grace, a worker has this long to store what it hands back. */
const EXIT_PATIENCE_MS = 4000;
const CHECK_PATIENCE_MS = 3000;
const MAX_RESTART_DELAY_MS = 10_000;

/** In a supervised worker: takes orders from the supervisor, and stops if that is gone. */
export function answerSupervisor(
  queue: Queue,
  stop: (isUrgent: boolean) => void,
  check: () => Promise<WorkerHealth>,
): void {
  const report = (message: Report): void => void process.send?.(message, () => 'the supervisor is gone');
  // The signal may come to this process too, and then the supervisor's order is no second one.
  let isStopping = false;
  const stopOnce = (): void => {
    if (!isStopping) stop(false);
    isStopping = true;
  };
  for (const signal of STOP_SIGNALS) process.on(signal, stopOnce);
  process.on('disconnect', stopOnce);
  if (!process.connected) stopOnce();
  process.on('message', async (order: Order) => {
    if (order.type === 'check') report({ type: 'health', health: await check() });
    else if (order.isUrgent) stop(true);
    else stopOnce();
  });
  queue.on('workerStart', () => report({ type: 'started' }));
}

/** One worker process. */
class Supervised {
  /** It has reached its store, so its module and options are sound. */
  hasStarted = false;
  readonly process: ChildProcess = fork(process.argv[1] as string, withSupervised(process.argv.slice(2)));
  #checking: Deferred<WorkerHealth> | undefined;

  constructor() {
    this.process.on('message', (report: Report) => {
      if (report.type === 'started') this.hasStarted = true;
      else if (report.type === 'health') {
        this.#checking?.resolve(report.health);
        this.#checking = undefined;
      }
    });
  }

  /** One that has not started holds no job, and may not be listening. */
  stop(isUrgent: boolean): void {
    if (this.hasStarted) this.#order({ type: 'stop', isUrgent });
    else this.process.kill('SIGTERM');
  }

  async check(): Promise<WorkerHealth> {
    this.#checking ??= deferred();
    const { promise } = this.#checking;
    this.#order({ type: 'check' });
    if (await settlesWithin(promise, CHECK_PATIENCE_MS)) return promise;
    return { ok: false, running: 0, problems: [`Process ${this.process.pid} does not answer.`] };
  }

  #order(order: Order): void {
    this.process.send(order, () => 'it has exited');
  }
}

function withSupervised(args: readonly string[]): string[] {
  return args.toSpliced(args.includes('--') ? args.indexOf('--') : args.length, 0, '--supervised');
}

/** Keeps workers running until a signal, or until each has drained. One that dies is started again. */
export async function supervise(plan: Plan, log: WorkLog): Promise<void> {
  const workers = new Set<Supervised>();
  const stopping = new AbortController();
  let hasAnyStarted = false;
  const stop = (isUrgent: boolean): void => {
    stopping.abort();
    for (const worker of workers) worker.stop(isUrgent);
    const killAll = (): void => {
      for (const worker of workers) worker.process.kill('SIGKILL');
    };
    void sleep((isUrgent ? 0 : plan.graceMs) + EXIT_PATIENCE_MS).then(killAll);
  };
  const check = async (): Promise<WorkerHealth> => {
    const all = await Promise.all([...workers].map((worker) => worker.check()));
    return {
      ok: all.some(({ ok }) => ok),
      running: all.reduce((sum, { running }) => sum + running, 0),
      problems: [...new Set(all.flatMap(({ problems }) => problems))],
    };
  };
  const keepOne = async (): Promise<void> => {
    for (let delayMs = 100; !stopping.signal.aborted; delayMs = Math.min(MAX_RESTART_DELAY_MS, delayMs * 2)) {
      const worker = new Supervised();
      const startedAt = performance.now();
      workers.add(worker);
      const [code, signal] = (await once(worker.process, 'close')) as [number | null, string | null];
      workers.delete(worker);
      hasAnyStarted ||= worker.hasStarted;
      if (stopping.signal.aborted) {
        if (code !== 0 && worker.hasStarted) process.exitCode ??= EXIT.failed;
        return;
      }
      if (code === 0 && plan.drain) return;
      if (!hasAnyStarted && code) {
        // A module that cannot be run will not get better.
        process.exitCode = code;
        return stop(false);
      }
      if (performance.now() - startedAt > MAX_RESTART_DELAY_MS) delayMs = 100;
      log('error', 'exited', { process: worker.process.pid, code, signal, restartInMs: delayMs });
      await sleep(delayMs, stopping.signal);
    }
  };
  await serveHealth(plan, check, log);
  onStopSignal(stop);
  await Promise.all(Array.from({ length: plan.count }, keepOne));
}
