import { OptionError, QueueError } from '../../src/errors.js';
import type { Queue } from '../../src/queue/queue.js';
import { checkBoolean, checkInteger, checkKeys } from '../../src/values/checks.js';
import { type Duration, parsePositiveDuration } from '../../src/values/duration.js';
import { Alarm, settlesWithin } from '../../src/values/timers.js';
import { Invocation } from './invocation.js';
import { type LambdaEvent, messagesOf } from './lambda-event.js';
import type { Message } from './message.js';
import { lambdaPortOf } from './sqs-queue.js';

/** The options of {@link createLambdaHandler}. */
export interface LambdaOptions {
  /**
   * Set it only if the event source mapping has `ReportBatchItemFailures`, or Lambda deletes failed
   * records. Default `false`: the handler deletes the finished records and throws, which is safe either way.
   */
  reportBatchItemFailures?: boolean | undefined;
  /** How many records run at once. Default: all. */
  concurrency?: number | undefined;
  /** How long before the function's timeout its jobs are stopped. Default: a fifth of the time, at most `'3s'`. */
  stopBefore?: Duration | undefined;
}

/** The part of Lambda's context that the handler uses. */
export interface LambdaContext {
  getRemainingTimeInMillis(): number;
}

/** A handler for an SQS event source. It fits `SQSHandler` of `@types/aws-lambda`. */
export type LambdaHandler = (
  event: LambdaEvent,
  context: LambdaContext,
) => Promise<{ batchItemFailures: { itemIdentifier: string }[] }>;

const MAX_MARGIN_MS = 3000;

/** Makes a Lambda function that runs the records of each event with the queue's handlers, middleware and events. */
export function createLambdaHandler<Jobs, Options>(
  queue: Queue<Jobs, Options>,
  options: LambdaOptions = {},
): LambdaHandler {
  const port = lambdaPortOf(queue);
  if (!port) throw new OptionError('createLambdaHandler needs a queue on SQS as its first argument.');
  checkKeys('createLambdaHandler', options, ['reportBatchItemFailures', 'concurrency', 'stopBefore']);
  const { reportBatchItemFailures = false, concurrency, stopBefore } = options;
  checkBoolean('reportBatchItemFailures', reportBatchItemFailures);
  if (concurrency !== undefined) checkInteger('concurrency', concurrency, 1);
  const givenMarginMs =
    stopBefore === undefined ? undefined : parsePositiveDuration('stopBefore', stopBefore);

  return async (event, context) => {
    if (typeof context?.getRemainingTimeInMillis !== 'function')
      throw new OptionError("The handler needs Lambda's context as its second argument.");
    const leftMs = context.getRemainingTimeInMillis();
    const marginMs = givenMarginMs ?? Math.min(MAX_MARGIN_MS, leftMs / 5);
    if (givenMarginMs !== undefined && givenMarginMs >= leftMs)
      throw new OptionError(`"stopBefore" leaves no time to work: the function has ${leftMs} ms. Lower it.`);
    const stopAt = performance.now() + leftMs - marginMs;
    // Half of the margin is for handing back, and most of the rest for the deletes.
    const within = (work: Promise<unknown>, share: number): Promise<boolean> =>
      settlesWithin(work, stopAt + marginMs * share - performance.now());

    const driver = await port.connect();
    const { mailbox, host } = driver.courier;
    const messages = messagesOf(event, mailbox.name);
    const invocation = new Invocation(driver, messages, stopAt);
    const timeUp = new AbortController();
    const alarm = new Alarm(() => timeUp.abort());
    alarm.ringBy(stopAt);
    const working = port
      .drainFrom(invocation, concurrency ?? Math.max(1, messages.length), timeUp.signal)
      .finally(() => {
        alarm.clear();
        return invocation.close();
      });
    if (await within(working, 0.5)) await working;

    const unfinished = messages.filter((message) => !invocation.finished.has(message));
    if (unfinished.length === 0 || reportBatchItemFailures)
      return { batchItemFailures: unfinished.map(({ id }) => ({ itemIdentifier: id })) };
    const report = (error: QueueError): void => host.setup.events.report(error);
    await within(
      Promise.all([...invocation.finished].map((message) => mailbox.delete(message).catch(report))),
      0.9,
    );
    throw comingBack(unfinished, messages.length, invocation.firstError);
  };
}

function comingBack(unfinished: readonly Message[], count: number, cause: Error | undefined): QueueError {
  const ids = unfinished.slice(0, 10).map(({ id }) => id);
  const why = cause ? ` The first failure: ${cause.message}` : '';
  const text = `${unfinished.length} of ${count} records are not finished and will come back: ${ids.join(', ')}.${why}`;
  return new QueueError('JOB_FAILED', text, { cause, retryable: true });
}
