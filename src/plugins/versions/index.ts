/**
 * Versioned payloads, migrated before their handler sees them.
 *
 * @module jobmap/plugins/versions
 */
import { QueueError, SchemaError } from '../../errors.js';
import type { JobName, Meta, PayloadOf, UntypedJobs } from '../../queue/job-map.js';
import type { Plugin } from '../../queue/plugins.js';
import type { Queue } from '../../queue/queue.js';
import { checkKeys, checkObject, show, wrong } from '../../values/checks.js';
import { type Duration, parsePositiveDuration } from '../../values/duration.js';
import type { ExecContext } from '../../worker/job.js';
import { firstVersion, History } from './history.js';

export { firstVersion, type History } from './history.js';

/** A history for any job name, which must end in the payload that the JobMap has for it. */
export type Histories<Jobs> = { [Name in JobName<Jobs>]?: History<PayloadOf<Jobs, Name>> };

/** The options of {@link versions}. */
export interface VersionsOptions {
  /** How long this worker puts off a job of a version that is newer than its own. Default `'10s'`. */
  putOffFor?: Duration | undefined;
}

const STAMP = 'payloadVersion';
const UNVERSIONED = firstVersion();

/** Stamps each job with the version of its payload, and brings older payloads up to date for their handlers. */
export function versions<Jobs = UntypedJobs>(
  histories: Histories<NoInfer<Jobs>> = {},
  options: VersionsOptions = {},
): Plugin<void, Jobs> {
  checkKeys('versions', options, ['putOffFor']);
  const putOffFor = { ms: parsePositiveDuration('putOffFor', options.putOffFor ?? '10s') };
  const byName = readHistories(histories);
  const historyOf = (name: string): History<unknown> => byName.get(name) ?? UNVERSIONED;

  const setup = (queue: Queue<UntypedJobs>): void => {
    const reported = new Set<string>();
    const putOff = ({ name, snooze }: ExecContext<UntypedJobs>, version: number): Error => {
      const message = `This worker knows "${name}" up to version ${historyOf(name).latest}. Its jobs of version ${version} wait for a newer worker.`;
      if (!reported.has(name)) queue.report(new QueueError('MISSING_HANDLER', message, { retryable: true }));
      reported.add(name);
      return snooze(putOffFor);
    };

    queue.middleware.push.add(
      'versions',
      async (job, next) => {
        const history = historyOf(job.name);
        if (!history.needsNothing(history.latest))
          await history.upgrade(job.name, job.payload, history.latest);
        job.meta[STAMP] = history.latest;
        await next();
      },
      // A handler may pass its own `meta` on to a job of another name, and the stamp with it.
      { phase: 'validate', when: ({ name, meta }) => byName.has(name) || STAMP in meta },
    );
    queue.middleware.exec.add(
      'versions',
      async (job, next) => {
        const [history, version] = [historyOf(job.name), versionOf(job.meta) as number];
        if (!Number.isSafeInteger(version) || version < 1)
          throw new SchemaError(job.name, [
            { path: `meta.${STAMP}`, message: `${show(version)} is no version.` },
          ]);
        if (version > history.latest) throw putOff(job, version);
        job.payload = await history.upgrade(job.name, job.payload, version);
        await next();
      },
      { phase: 'validate', when: ({ name, meta }) => !historyOf(name).needsNothing(versionOf(meta)) },
    );
  };
  return { name: 'versions', setup: (queue) => setup(queue as unknown as Queue<UntypedJobs>) };
}

function versionOf(meta: Readonly<Meta>): unknown {
  return meta[STAMP] ?? 1;
}

function readHistories(histories: object): Map<string, History<unknown>> {
  checkObject('versions', histories);
  for (const [name, history] of Object.entries(histories))
    if (!(history instanceof History)) throw wrong(name, 'made by firstVersion()', history);
  return new Map(Object.entries(histories));
}
