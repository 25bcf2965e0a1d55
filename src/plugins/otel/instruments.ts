import type { Attributes, Meter } from '@opentelemetry/api';
import type { UntypedJobs } from '../../queue/job-map.js';
import type { Queue } from '../../queue/queue.js';
import { BUCKET_SECONDS } from '../buckets.js';
import { attributesOf, typeOf } from './spans.js';

/** Records the queue's events. Through `onAny`, since a listener of `afterFail` itself would keep failures out of the log. */
export function measure(queue: Queue<UntypedJobs>, meter: Meter): void {
  const counter = (name: string, unit: string, description: string) =>
    meter.createCounter(name, { unit, description });
  const histogram = (name: string, description: string) =>
    meter.createHistogram(name, {
      unit: 's',
      description,
      advice: { explicitBucketBoundaries: [...BUCKET_SECONDS] },
    });

  const sent = counter('messaging.client.sent.messages', '{message}', 'Jobs added.');
  const consumed = counter('messaging.client.consumed.messages', '{message}', 'Runs of a handler.');
  const completed = counter('jobmap.jobs.completed', '{job}', 'Jobs done.');
  const failed = counter('jobmap.jobs.failed', '{job}', 'Jobs failed for good.');
  const duration = histogram('messaging.process.duration', 'How long attempts ran.');
  const wait = histogram('jobmap.job.wait.duration', 'How long jobs had been due when a worker took them.');

  queue.onAny((kind, event) => {
    switch (kind) {
      case 'afterPush':
        if (!event.duplicate) sent.add(1, attributesOf('send', event.queue, event.name));
        break;
      case 'beforeExec':
        consumed.add(1, processing(event));
        if (event.waitMs !== undefined) wait.record(event.waitMs / 1000, processing(event));
        break;
      case 'afterExec':
        completed.add(1, processing(event));
        duration.record(event.durationMs / 1000, processing(event));
        break;
      case 'afterError':
        duration.record(event.durationMs / 1000, processing(event));
        break;
      case 'afterFail':
        failed.add(1, processing(event));
    }
  });
}

function processing({ queue, name, error }: { queue: string; name: string; error?: Error }): Attributes {
  const attributes = attributesOf('process', queue, name);
  if (error) attributes['error.type'] = typeOf(error);
  return attributes;
}
