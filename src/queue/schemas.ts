import type { StandardSchemaV1 } from '@standard-schema/spec';
import { SchemaError } from '../errors.js';
import { checkObject, wrong } from '../values/checks.js';
import { formatPath } from '../values/survey.js';
import { whenReady } from '../values/when-ready.js';
import type { JobName, PayloadOf, UntypedJobs } from './job-map.js';

/**
 * A Standard Schema (zod, valibot, arktype, …) for any job name. A payload is checked when added and
 * stored as given; the worker checks it again, and the handler gets the schema's output.
 */
export type JobSchemas<Jobs> = { [Name in JobName<Jobs>]?: StandardSchemaV1<unknown, PayloadOf<Jobs, Name>> };

export function readSchemas(schemas: JobSchemas<UntypedJobs>): ReadonlyMap<string, StandardSchemaV1> {
  checkObject('"schemas"', schemas);
  const byName = new Map<string, StandardSchemaV1>();
  for (const [name, schema] of Object.entries(schemas)) {
    if (typeof schema?.['~standard']?.validate !== 'function') {
      throw wrong(`schemas.${name}`, 'a Standard Schema, such as one from zod or valibot', schema);
    }
    byName.set(name, schema);
  }
  return byName;
}

/** Gives the schema's output, boxed so that it is never taken for the promise of an asynchronous schema. */
export function validate(
  schema: StandardSchemaV1,
  name: string,
  payload: unknown,
): Promise<{ value: unknown }> | { value: unknown } {
  return whenReady(schema['~standard'].validate(payload), (result) => {
    if (!result.issues) return result;
    const issues = result.issues.map(({ path = [], message }) => {
      const keys = Array.from(path, (step) => (typeof step === 'object' ? step.key : step));
      return { path: formatPath('payload', keys), message };
    });
    throw new SchemaError(name, issues);
  });
}
