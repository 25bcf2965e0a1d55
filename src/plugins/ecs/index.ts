/**
 * Keeps ECS from stopping a task while it runs jobs.
 *
 * @module jobmap/plugins/ecs
 */
import { OptionError } from '../../errors.js';
import type { Plugin } from '../../queue/plugins.js';
import { checkKeys } from '../../values/checks.js';
import { type Duration, parseDuration, parsePositiveDuration } from '../../values/duration.js';
import { Protection, type ProtectionTimes } from './protection.js';

/** The options of {@link ecsProtection}. All queues of a process must give the same. */
export interface EcsProtectionOptions {
  /** Default: the environment variable `ECS_AGENT_URI`, which ECS sets. */
  agentUri?: string | undefined;
  /** How long the protection lasts if it is not renewed, from 1 minute to 48 hours. Default `'10m'`. */
  expiresIn?: Duration | undefined;
  /** How often it is renewed, which is also how soon a waiting deployment is noticed. Default `'30s'`. */
  renewEvery?: Duration | undefined;
  /** How long it is kept after the last job, in case another follows. Default `'2s'`. */
  idleAfter?: Duration | undefined;
}

const MAX_MINUTES = 2880;

/** A task has one protection, so one queue must not drop it while another still works. By agent URI. */
const tasks = new Map<string, { protection: Protection; times: ProtectionTimes }>();

/** Holds the task's scale-in protection while jobs run. While ECS refuses it, no job is started. */
export function ecsProtection(options: EcsProtectionOptions = {}): Plugin<void> {
  checkKeys('ecsProtection', options, ['agentUri', 'expiresIn', 'renewEvery', 'idleAfter']);
  const agentUri = readAgentUri(options.agentUri ?? process.env.ECS_AGENT_URI);
  const times = readTimes(options);
  const task = tasks.get(agentUri) ?? { protection: new Protection(agentUri, times), times };
  if (JSON.stringify(task.times) !== JSON.stringify(times))
    throw new OptionError(
      'A task has one protection, so every ecsProtection of a process needs the same options.',
    );
  tasks.set(agentUri, task);
  const { protection } = task;

  return {
    name: 'ecs-protection',
    setup(queue) {
      queue.middleware.exec.prepend(
        'ecs-protection',
        async (job, next) => {
          let isHeld = true;
          const release = (): void => {
            if (isHeld) protection.release();
            isHeld = false;
          };
          // A handler that ignores its signal must not hold up deployments for good.
          job.signal.addEventListener('abort', release);
          try {
            if (!(await protection.hold()) || job.signal.aborted) throw job.snooze('0s');
            await next();
          } finally {
            release();
          }
        },
        { phase: 'guard' },
      );
    },
    beforeReserve: () => protection.allowsWork(),
    async stop() {
      await protection.dropIfIdle();
      const error = protection.takeError();
      if (error) throw error;
    },
  };
}

function readAgentUri(uri: unknown): string {
  if (uri === undefined || uri === '') {
    throw new OptionError(
      'ECS_AGENT_URI is not set, so this is no ECS task. Add the plugin only where it is, or pass "agentUri".',
    );
  }
  if (typeof uri !== 'string' || !/^https?:\/\/[^@]+$/i.test(uri.trim()) || !URL.canParse(uri))
    throw new OptionError('"agentUri" must be the http:// URL that ECS gives as ECS_AGENT_URI.');
  return new URL(uri).href.replace(/\/+$/, '');
}

function readTimes({
  expiresIn = '10m',
  renewEvery = '30s',
  idleAfter = '2s',
}: EcsProtectionOptions): ProtectionTimes {
  const expiresInMs = parseDuration('expiresIn', expiresIn);
  const renewEveryMs = parsePositiveDuration('renewEvery', renewEvery);
  if (expiresInMs < 60_000 || expiresInMs > MAX_MINUTES * 60_000)
    throw new OptionError('"expiresIn" must be from 1 minute to 48 hours.');
  if (renewEveryMs > expiresInMs / 2)
    throw new OptionError('"renewEvery" can be half of "expiresIn" at most.');
  return {
    expiresInMinutes: Math.ceil(expiresInMs / 60_000),
    renewEveryMs,
    idleAfterMs: parseDuration('idleAfter', idleAfter),
  };
}
