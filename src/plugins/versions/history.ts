import type { StandardSchemaV1 } from '@standard-schema/spec';
import { messageOf, SchemaError } from '../../errors.js';
import { validate } from '../../queue/schemas.js';
import { checkFunction } from '../../values/checks.js';

interface Version {
  /** Makes this version's payload from that of the one before. */
  readonly migrate?: (payload: never) => unknown;
  readonly schema: StandardSchemaV1 | undefined;
}

/** The versions of one job's payload, from 1. `Payload` is the type of the latest. */
export class History<Payload> {
  /** Exists only for the compiler. */
  declare readonly '~payload'?: [Payload];
  readonly #versions: readonly Version[];

  /** @internal */
  constructor(versions: readonly Version[]) {
    const schema = versions.at(-1)?.schema;
    if (schema !== undefined) checkFunction('schema.~standard.validate', schema?.['~standard']?.validate);
    this.#versions = versions;
  }

  /** The number of the latest version. */
  get latest(): number {
    return this.#versions.length;
  }

  /** Adds the next version: how to make it from the one before, and optionally its schema. */
  next<Next>(
    migrate: (payload: Payload) => Promise<Next> | Next,
    schema?: StandardSchemaV1<unknown, Next>,
  ): History<Next> {
    checkFunction('migrate', migrate);
    return new History([...this.#versions, { migrate, schema }]);
  }

  /** @internal Whether a payload of this version is ready as it is. */
  needsNothing(version: unknown): boolean {
    return version === this.latest && this.#versions.at(-1)?.schema === undefined;
  }

  /** @internal Brings a payload of a known version up to the latest, or throws a `SchemaError`. */
  async upgrade(name: string, stored: unknown, from: number): Promise<unknown> {
    let payload = stored;
    for (let version = from; version <= this.latest; version++) {
      const { migrate, schema } = this.#versions[version - 1] as Version;
      try {
        if (version > from) payload = await migrate?.(payload as never);
      } catch (cause) {
        if (Object(cause).retryable === true) throw cause;
        const message = `The migration from version ${version - 1} to ${version} threw: ${messageOf(cause)}`;
        throw Object.assign(new SchemaError(name, [{ path: 'payload', message }]), { cause });
      }
      if (schema) payload = (await validate(schema, name, payload)).value;
    }
    return payload;
  }
}

/** Starts a history with version 1, which is also that of jobs added without the plugin. */
export function firstVersion<Payload>(schema?: StandardSchemaV1<unknown, Payload>): History<Payload> {
  return new History([{ schema }]);
}
