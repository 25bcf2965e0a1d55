import type { UntypedJobs } from '../queue/job-map.js';
import { firstFor, type MiddlewareChain, runChain } from '../queue/middleware.js';
import { validate } from '../queue/schemas.js';
import { whenReady } from '../values/when-ready.js';
import type { Execution } from './execution.js';
import type { Station } from './handlers.js';
import type { ExecContext } from './job.js';
import { JobContext } from './job-context.js';

/** The exec middleware, as workers see it. */
export type ExecChain = MiddlewareChain<ExecContext<UntypedJobs>>;

/** Calls a job's handler inside the exec middleware, with the payload that its schema gives. */
export function invoke(execution: Execution, station: Station, chain: ExecChain): unknown {
  const job = new JobContext(execution);
  const entries = chain.entries();
  const depth = entries.length === 0 ? 0 : firstFor(entries, job);
  if (depth === entries.length) return handle(job, execution, station);
  return runChain(entries, job, () => handle(job, execution, station), depth);
}

function handle(job: JobContext, execution: Execution, station: Station): unknown {
  const schema = execution.setup.schemas.get(job.name);
  if (!schema) return station.handle(job, execution);
  return whenReady(validate(schema, job.name, job.payload), ({ value }) => {
    job.payload = value;
    return station.handle(job, execution);
  });
}
