import { messageOf, QueueError } from '../../errors.js';
import { Alarm } from '../../values/timers.js';

/** The times of a {@link Protection}. */
export interface ProtectionTimes {
  readonly expiresInMinutes: number;
  readonly renewEveryMs: number;
  readonly idleAfterMs: number;
}

const DEADLINE_MS = 5000;
const FIRST_RETRY_MS = 1000;
const REMEDIES: Readonly<Record<string, string>> = {
  DEPLOYMENT_BLOCKED: 'A deployment is waiting for this task.',
  TASK_NOT_VALID: 'Only a task of a service can be protected.',
  AccessDeniedException: 'The task role needs ecs:UpdateTaskProtection.',
};

/** The scale-in protection of one ECS task: on while anything holds it, and off soon after. */
export class Protection {
  readonly #url: string;
  readonly #times: ProtectionTimes;
  readonly #renewAlarm = new Alarm(() => void this.#request(true), { keepsAlive: false });
  readonly #idleAlarm = new Alarm(() => void this.dropIfIdle());
  #holds = 0;
  /** ECS confirmed the last request, which was to protect. */
  #isOn = false;
  /** A request to protect was sent after the last drop, whatever its answer. */
  #mayBeOn = false;
  /** Requests go one at a time, so that the last one sent is the one that holds. */
  #last: { isOn: boolean; answer: Promise<unknown> } | undefined;
  #refusals = 0;
  #retryAt = 0;
  #unreported: QueueError | undefined;

  constructor(agentUri: string, times: ProtectionTimes) {
    this.#url = `${agentUri}/task-protection/v1/state`;
    this.#times = times;
  }

  /** Resolves to whether the task is protected. Either way, `release` must follow. */
  async hold(): Promise<boolean> {
    this.#holds++;
    this.#idleAlarm.clear();
    if (this.#refusals > 0) return false;
    if (!this.#isOn) await this.#request(true);
    return this.#isOn;
  }

  release(): void {
    if (--this.#holds === 0) this.#idleAlarm.ringWithin(this.#times.idleAfterMs);
  }

  /** Whether a worker may ask for jobs. Throws each refusal once, for the caller to report. */
  async allowsWork(): Promise<boolean> {
    if (this.#refusals > 0 && !this.#unreported && performance.now() >= this.#retryAt) {
      await this.#request(true);
      if (this.#holds === 0) this.#idleAlarm.ringWithin(this.#times.idleAfterMs);
    }
    const error = this.takeError();
    if (error) throw error;
    return this.#refusals === 0;
  }

  /** If this fails, the protection ends when it expires. */
  async dropIfIdle(): Promise<void> {
    if (this.#holds > 0) return;
    this.#idleAlarm.clear();
    this.#renewAlarm.clear();
    if (this.#mayBeOn) await this.#request(false);
    else await this.#last?.answer;
  }

  /** The last failure, if nobody has been told of it. */
  takeError(): QueueError | undefined {
    const error = this.#unreported;
    this.#unreported = undefined;
    return error;
  }

  async #request(isOn: boolean): Promise<void> {
    if (this.#last?.isOn !== isOn) {
      this.#mayBeOn = isOn;
      if (!isOn) this.#isOn = false;
      const answer = Promise.resolve(this.#last?.answer).then(async () => {
        const error = await this.#put(isOn);
        if (this.#last?.answer === answer) this.#last = undefined;
        if (error) this.#unreported = error;
        if (isOn) this.#answered(!error);
      });
      this.#last = { isOn, answer };
    }
    await this.#last?.answer;
  }

  #answered(isGranted: boolean): void {
    const { renewEveryMs } = this.#times;
    this.#isOn = isGranted && this.#mayBeOn;
    this.#refusals = isGranted ? 0 : this.#refusals + 1;
    const waitMs = isGranted
      ? renewEveryMs
      : Math.min(renewEveryMs, FIRST_RETRY_MS * 2 ** (this.#refusals - 1));
    this.#retryAt = performance.now() + waitMs;
    // Also after a refusal, since jobs that are running still need it.
    this.#renewAlarm.clear();
    if (this.#mayBeOn && (isGranted || this.#holds > 0)) this.#renewAlarm.ringWithin(waitMs);
  }

  async #put(isOn: boolean): Promise<QueueError | undefined> {
    let why: string;
    try {
      const response = await fetch(this.#url, {
        method: 'PUT',
        headers: { 'content-type': 'application/json' },
        body: JSON.stringify({
          ProtectionEnabled: isOn,
          ExpiresInMinutes: isOn ? this.#times.expiresInMinutes : undefined,
        }),
        signal: AbortSignal.timeout(DEADLINE_MS),
      });
      // A refusal comes with status 200 too.
      const { protection, failure, error } = Object(await response.json().catch(() => undefined));
      if (response.ok && protection?.ProtectionEnabled === isOn) return undefined;
      const reason = String(failure?.Reason ?? error?.Code ?? `status ${response.status}`);
      why = `${reason}. ${REMEDIES[reason] ?? failure?.Detail ?? error?.Message ?? 'Check the ECS agent.'}`;
    } catch (error) {
      why = `${messageOf((error as Error).cause ?? error)}. Check that the ECS agent can be reached.`;
    }
    const text = isOn
      ? 'ECS did not protect this task, so it takes no jobs for now'
      : 'ECS did not end the protection of this task';
    return new QueueError('STORE_REFUSED', `${text}: ${why}`, { retryable: true });
  }
}
