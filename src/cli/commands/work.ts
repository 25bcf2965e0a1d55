import type { IsolateOptions } from '../../isolate/index.js';
import { checkInteger } from '../../values/checks.js';
import { type Duration, parseDuration } from '../../values/duration.js';
import { Failure } from '../exit.js';
import { type Flags, refuse } from '../flags.js';
import { onStopSignal } from '../signals.js';
import { loadQueue } from '../user-module.js';
import { type HealthFlags, healthOf, serveHealth } from '../work/health.js';
import { createWorkLog, logEvents } from '../work/log.js';
import { answerSupervisor, supervise } from '../work/supervisor.js';

interface WorkFlags extends Flags, HealthFlags, Pick<IsolateOptions, 'maxJobs' | 'maxMemoryMb'> {
  concurrency: number;
  queues?: string[];
  drain?: boolean;
  grace: Duration;
  processes?: number;
  isolate?: boolean;
  quiet?: boolean;
  /** This process is one of `--processes`. */
  supervised?: boolean;
}

export async function work(flags: WorkFlags, path: string): Promise<void> {
  refuse(
    flags,
    ['url', 'namespace', 'allowEviction', 'module'],
    'with work: the module makes its own queue, and may read JOBMAP_URL',
  );
  refuse(flags, ['queue'], 'with work. Use --queues');
  if (!flags.isolate) refuse(flags, ['maxJobs', 'maxMemoryMb'], 'without --isolate');
  if (flags.healthPort === undefined) refuse(flags, ['healthHost'], 'without --health-port');
  const graceMs = parseDuration('--grace', flags.grace);
  const { queues, supervised, maxJobs, maxMemoryMb } = flags;
  const concurrency = checkInteger('--concurrency', flags.concurrency, 1);
  const log = createWorkLog(flags.json ?? !process.stdout.isTTY);
  if (flags.processes !== undefined && !supervised)
    return supervise(
      { ...flags, count: checkInteger('--processes', flags.processes, 1, 1024), graceMs },
      log,
    );

  const queue = await loadQueue(path);
  try {
    if (queue.isRunning)
      throw new Failure('usage', `${path} runs its queue itself. Take that call out: this command makes it.`);
    if (flags.isolate)
      await (await import('../../isolate/index.js')).isolate(queue, { maxJobs, maxMemoryMb });
    logEvents(queue, log, flags.quiet ?? false);
    let isStopping = false;
    const stop = (isUrgent: boolean): void => {
      log('info', 'stopping', { running: queue.activeJobCount, graceMs: isUrgent ? 0 : graceMs });
      isStopping = true;
      void queue.stop({ grace: { ms: isUrgent ? 0 : graceMs } });
    };
    const check = () => healthOf(queue, isStopping);
    if (!supervised) await serveHealth(flags, check, log);
    const working = queue[flags.drain ? 'drain' : 'run']({ concurrency, queues });
    if (supervised) answerSupervisor(queue, stop, check);
    else onStopSignal(stop);
    await working;
  } finally {
    await queue.close();
  }
}
