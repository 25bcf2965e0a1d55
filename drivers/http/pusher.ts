import type { Duplicates, NewJob } from '../../src/store/driver.js';
import { type Deferred, deferred } from '../../src/values/timers.js';
import { revive } from './refusals.js';
import { inBatches, type Transport } from './transport.js';
import type { PushReply, PushRequest } from './wire.js';

/** About what a job takes on the wire besides its payload and options. */
const JOB_CHARS = 200;

interface Call {
  readonly jobs: readonly NewJob[];
  readonly answer: Deferred<Duplicates>;
}

/**
 * Sends the adds that are made together in one request. It waits for no timer and no other request,
 * so on an edge runtime the adds of one incoming request never depend on another.
 */
export class Pusher {
  readonly #transport: Transport;
  readonly #inFlight = new Set<Promise<unknown>>();
  #calls: Call[] = [];

  constructor(transport: Transport) {
    this.#transport = transport;
  }

  push(jobs: readonly NewJob[]): Promise<Duplicates> {
    const answer = deferred<Duplicates>();
    if (this.#calls.push({ jobs, answer }) === 1) {
      const sending = Promise.resolve().then(() => this.#flush());
      this.#inFlight.add(sending);
      void sending.then(() => this.#inFlight.delete(sending));
    }
    return answer.promise;
  }

  flushed(): Promise<unknown> {
    return Promise.all(this.#inFlight);
  }

  /** One request after another, which keeps the jobs in order. */
  async #flush(): Promise<void> {
    const charsOf = ({ jobs }: Call): number =>
      jobs.reduce((sum, { payload, spec }) => sum + payload.length + spec.length + JOB_CHARS, 0);
    for (const batch of inBatches(this.#calls.splice(0), charsOf)) {
      const request = (isRepeat: boolean): PushRequest => ({
        calls: batch.map(({ jobs }) => jobs),
        isRepeat,
      });
      try {
        const { answers } = await this.#transport.post<PushReply>('push', request, { isSafe: true });
        batch.forEach(({ answer }, index) => {
          const given = answers[index] as PushReply['answers'][number];
          if ('error' in given) answer.reject(revive(given.status, given.error));
          else answer.resolve(given.duplicates.length > 0 ? new Map(given.duplicates) : undefined);
        });
      } catch (error) {
        for (const { answer } of batch) answer.reject(error);
      }
    }
  }
}
