/**
 * Delivers jobs to a URL, for workers that cannot poll.
 *
 * @module jobmap/plugins/push
 */
import { OptionError, QueueError } from '../../errors.js';
import type { JobName } from '../../queue/job-map.js';
import type { AnyJobs, Plugin } from '../../queue/plugins.js';
import { encodeData } from '../../store/job-data.js';
import { checkFunction, checkKeys, checkNames } from '../../values/checks.js';
import { parseHttpUrl, whyUnreachable } from '../../values/http.js';
import type { Execution } from '../../worker/execution.js';
import { SKIPPED, Snooze } from '../../worker/job.js';
import { JobContext } from '../../worker/job-context.js';
import { DEFAULT_ATTEMPTS } from '../../worker/retry.js';
import type { Delivery, Receipt } from './delivery.js';
import { checkSecret, SIGNATURE_HEADER, sign } from './signature.js';

export { createFetchHandler, type FetchHandlerOptions } from './fetch-handler.js';

/** The options of {@link push}. */
export interface PushOptions<Jobs = AnyJobs> {
  /** Where `createFetchHandler` answers. */
  url: string | undefined;
  /** Signs each request. 16 characters or more. */
  secret: string | undefined;
  /** The job names to deliver there. */
  jobs: readonly JobName<Jobs>[];
  /** Makes the requests. Default: the global `fetch`. */
  fetch?: ((url: string, init: RequestInit) => Promise<Response>) | undefined;
}

/**
 * Sets handlers that send their jobs to a URL and wait for the outcome. The queue's worker still
 * holds each job, so its `ttr`, retries and limits apply as to any other.
 */
export function push<Jobs = AnyJobs>(options: PushOptions<NoInfer<Jobs>>): Plugin<void, Jobs> {
  checkKeys('push', options, ['url', 'secret', 'jobs', 'fetch']);
  const url = parseHttpUrl(options.url);
  if (url.username || url.password)
    throw new OptionError('"url" takes no credentials: "secret" signs each request.');
  const secret = checkSecret(options.secret);
  const names = checkNames('jobs', options.jobs);
  if (names.length === 0) throw new OptionError('"jobs" must name the jobs to deliver.');
  const { fetch: own } = options;
  if (own !== undefined) checkFunction('fetch', own);

  // The path and query are left out of errors, since they may hold a key.
  const failed = (why: string): QueueError =>
    new QueueError('DELIVERY_FAILED', `The job's delivery to ${url.origin} failed: ${why}`, {
      retryable: true,
    });

  const send = async (execution: Execution): Promise<Receipt> => {
    const body = JSON.stringify(deliveryOf(execution));
    const headers = {
      'Content-Type': 'application/json',
      [SIGNATURE_HEADER]: await sign(secret, body, Date.now()),
    };
    const init: RequestInit = { method: 'POST', headers, body, redirect: 'manual', signal: execution.signal };
    const response = await (own ?? fetch)(url.href, init).catch((error) =>
      Promise.reject(failed(whyUnreachable(error))),
    );
    const answer = (await response.json().catch(() => null)) as (Receipt & { refusal?: string }) | null;
    // A bare 200 is no proof that a handler ran: any site may give one.
    if (response.ok && answer && ['done', 'snoozed', 'threw'].includes(answer.outcome)) return answer;
    throw failed(
      `status ${response.status}. ${answer?.refusal ?? 'Check that createFetchHandler answers at "url".'}`,
    );
  };

  const deliver = async (job: unknown): Promise<unknown> => {
    const execution = JobContext.executionOf(job as JobContext);
    const receipt = await send(execution);
    execution.state = { ...execution.state, meta: receipt.meta, progress: receipt.progress };
    if (receipt.outcome === 'snoozed') throw new Snooze(receipt.delayMs);
    if (receipt.outcome === 'threw') throw Object.assign(new Error(), receipt.error);
    return receipt.isSkipped ? SKIPPED : execution.setup.codec.decode('result', receipt.result);
  };

  return {
    name: `push:${names[0]}`.slice(0, 64),
    setup(queue) {
      for (const name of names) queue.setHandler(name as JobName<Jobs>, deliver as never);
    },
  };
}

/** Crashes are the sender's to count, and so is the choice of who runs alone. */
function deliveryOf({ reservation, spec, state, ttrMs, setup }: Execution): Delivery {
  const { id, queue, name, payload } = reservation;
  const attempts = spec.attempts ?? setup.defaults.of(name).plan.spec.attempts ?? DEFAULT_ATTEMPTS;
  const { failures, meta, progress, replayed } = state;
  return {
    id,
    queue,
    name,
    payload,
    spec: encodeData({ ...spec, ttrMs, attempts }),
    state: encodeData({ failures, meta, progress, replayed }),
    parents: reservation.parentResults?.(),
  };
}
