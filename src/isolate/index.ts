/**
 * Runs handlers in child processes.
 *
 * @module jobmap/isolate
 */
import { fileURLToPath } from 'node:url';
import { OptionError, UnsupportedError } from '../errors.js';
import { backstageOf, isQueue } from '../queue/backstage.js';
import type { Queue } from '../queue/queue.js';
import { checkInteger, checkKeys, wrong } from '../values/checks.js';
import { type Duration, parseDuration } from '../values/duration.js';
import { attemptIn } from './attempt.js';
import type { Program } from './child.js';
import { PARENT_VARIABLE } from './messages.js';
import { Pool } from './pool.js';
import { serveParent } from './serve.js';

/** The options of {@link isolate}. */
export interface IsolateOptions {
  /** The file that children run, which must call `isolate` too. Default: this program, with its arguments. */
  program?: string | URL | undefined;
  /** How long a handler may go on once its signal has aborted, before its process is killed. Default `'1s'`. */
  killAfter?: Duration | undefined;
  /** A process is replaced after this many jobs. Default: no limit. */
  maxJobs?: number | undefined;
  /** A process is replaced if it holds more memory than this after a job, in MiB. Default 512. */
  maxMemoryMb?: number | undefined;
}

/** A queue with any jobs and options. */
export type IsolatedQueue = Pick<Queue, 'name' | 'isRunning' | 'run' | 'close'>;

/**
 * Has the handlers of these queue objects run in pooled child processes, one job at a time in each.
 * A child runs the same program up to this call, which there never resolves. So set handlers and
 * middleware before it, and do what only the parent should do after it.
 */
export async function isolate(
  queues: IsolatedQueue | readonly IsolatedQueue[],
  options: IsolateOptions = {},
): Promise<void> {
  checkKeys('isolate', options, ['program', 'killAfter', 'maxJobs', 'maxMemoryMb']);
  const all = [queues].flat() as Queue[];
  if (all.length === 0 || all.some((queue) => !isQueue(queue)))
    throw wrong('queues', 'a queue, or a list of them', queues);
  if (all.some((queue) => queue.isRunning)) throw new OptionError('Call isolate() before run() or drain().');
  if (process.env[PARENT_VARIABLE] === String(process.ppid)) {
    serveParent(all, process.ppid);
    return new Promise(() => 'the rest of the program is for the parent');
  }

  const killAfterMs = parseDuration('killAfter', options.killAfter ?? '1s');
  const pool = new Pool(programOf(options.program), {
    maxJobs: options.maxJobs === undefined ? Infinity : checkInteger('maxJobs', options.maxJobs, 1),
    maxResidentBytes: checkInteger('maxMemoryMb', options.maxMemoryMb ?? 512, 1) * 2 ** 20,
  });
  // A program that cannot be a child fails here, and not in each job.
  pool.giveBack(await pool.take());
  let started = 0;
  for (const [index, queue] of all.entries()) {
    const { setup, driver } = backstageOf(queue);
    queue.use({
      name: 'isolate',
      setup() {
        // Guards watch over the whole worker, so they stay here. The rest of the chain runs in the child.
        queue.middleware.exec.prepend(
          'isolate',
          async (job) => {
            const child = await pool.take(job);
            return attemptIn(child, job, { index, codec: setup.codec, killAfterMs }).finally(() =>
              pool.giveBack(child),
            );
          },
          { phase: 'validate' },
        );
      },
      async start() {
        if ((await driver()).traits.name === 'memory')
          throw new UnsupportedError(
            'Jobs that an isolated handler adds to a memory queue would be lost. Use SQLite.',
          );
        started++;
      },
      stop: () => (--started === 0 ? pool.close(killAfterMs) : undefined),
    });
  }
}

function programOf(program: unknown): Program {
  const [, main, ...args] = process.argv;
  if (program === undefined && main) return { path: main, args };
  if (program instanceof URL || String(program).startsWith('file:'))
    return { path: fileURLToPath(program as URL), args: [] };
  if (typeof program !== 'string' || program.trim() === '')
    throw wrong('program', 'the path or URL of a file', program);
  return { path: program.trim(), args: [] };
}
