import { type ChildProcess, fork } from 'node:child_process';
import { QueueError } from '../errors.js';
import { type Deferred, deferred, settlesWithin } from '../values/timers.js';
import { PARENT_VARIABLE, type ToChild, type ToParent } from './messages.js';

/** The program that a child runs. */
export interface Program {
  readonly path: string;
  readonly args: readonly string[];
}

/** A child leads a process group, so that a kill takes the processes that its handler started too. */
const HAS_GROUPS = process.platform !== 'win32';

/** One child process, as its parent sees it. */
export class Child {
  /** Gives the reason once the process has ended. Never rejects. */
  readonly ended: Promise<QueueError>;
  /** Hears of the present attempt. */
  listener: { hear(message: ToParent): void; crashed(error: QueueError): void } | undefined;
  jobs = 0;
  residentBytes = 0;
  isAlive = true;
  readonly #process: ChildProcess;
  readonly #ready: Deferred<void> = deferred();

  constructor({ path, args }: Program) {
    this.#process = fork(path, args, {
      serialization: 'advanced',
      detached: HAS_GROUPS,
      stdio: ['ignore', 'inherit', 'inherit', 'ipc'],
      env: { ...process.env, [PARENT_VARIABLE]: String(process.pid) },
    });
    this.#process.on('message', (message: ToParent) => {
      if (message.type === 'ready') this.#ready.resolve();
      else this.listener?.hear(message);
    });
    this.ended = new Promise<string>((resolve) => {
      this.#process.on('exit', (code, signal) =>
        resolve(signal ? `was killed by ${signal}` : `exited with code ${code}`),
      );
      this.#process.on('error', (error) => resolve(`failed: ${error.message}`));
    }).then((how) => {
      this.kill();
      const crash = (message: string): QueueError =>
        new QueueError('WORKER_CRASHED', message, { retryable: true });
      this.#ready.reject(crash(`An isolated process ${how} before it reached isolate(). See its output.`));
      const error = crash(`The job's isolated process ${how}.`);
      this.listener?.crashed(error);
      return error;
    });
  }

  /** Resolves once the program has reached `isolate`. */
  get ready(): Promise<void> {
    return this.#ready.promise;
  }

  /** An idle child does not keep its parent from exiting. */
  set isInUse(isInUse: boolean) {
    for (const handle of [this.#process, this.#process.channel]) handle?.[isInUse ? 'ref' : 'unref']();
  }

  send(message: ToChild): void {
    this.#process.send(message, () => 'a child that cannot hear has ended, which its listener learns');
  }

  kill(): void {
    const { pid } = this.#process;
    if (!this.isAlive) return;
    this.isAlive = false;
    try {
      if (pid !== undefined) process.kill(HAS_GROUPS ? -pid : pid, 'SIGKILL');
    } catch (error) {
      if (!['ESRCH', 'EPERM'].includes((error as NodeJS.ErrnoException).code ?? '')) throw error;
    }
  }

  /** Lets it store the adds that its handlers began, and kills it if that takes too long. */
  async retire(patienceMs: number): Promise<void> {
    this.isInUse = true;
    if (this.#process.connected) this.#process.disconnect();
    if (!(await settlesWithin(this.ended, patienceMs))) this.kill();
    await this.ended;
  }
}
