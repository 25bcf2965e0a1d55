import type { UntypedJobs } from '../queue/job-map.js';
import { firstFor, type MiddlewareChain, runChain } from '../queue/middleware.js';
import type { Setup } from '../queue/queue-options.js';
import { validate } from '../queue/schemas.js';
import { whenReady } from '../values/when-ready.js';
import type { Execution } from './execution.js';
import type { Station } from './handlers.js';
import type { ExecContext, Job } from './job.js';
import { JobContext } from './job-context.js';

/** The exec middleware, as workers see it. */
export type ExecChain = MiddlewareChain<ExecContext<UntypedJobs>>;

type Call = (job: Job) => unknown;

export function invoke(execution: Execution, station: Station, chain: ExecChain): unknown {
  return perform(new JobContext(execution), execution.setup, chain, (job) => station.handle(job, execution));
}

/** Calls a job's handler inside the exec middleware, with the payload that its schema gives. */
export function perform(job: ExecContext<UntypedJobs>, setup: Setup, chain: ExecChain, call: Call): unknown {
  const entries = chain.entries();
  const depth = entries.length === 0 ? 0 : firstFor(entries, job);
  if (depth === entries.length) return handle(job, setup, call);
  return runChain(entries, job, () => handle(job, setup, call), depth);
}

function handle(job: ExecContext<UntypedJobs>, setup: Setup, call: Call): unknown {
  const schema = setup.schemas.get(job.name);
  if (!schema) return call(job);
  return whenReady(validate(schema, job.name, job.payload), ({ value }) => {
    job.payload = value;
    return call(job);
  });
}
