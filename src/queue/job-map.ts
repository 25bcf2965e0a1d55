/**
 * In a JobMap, declares a job whose handler gives a result.
 *
 * ```ts
 * interface Jobs {
 *   'send-email': { to: string };
 *   'resize-image': WithResult<{ url: string }, { bytes: number }>;
 *   'clean-up': undefined;
 * }
 * ```
 */
export interface WithResult<Payload, Result> {
  /** Exists only for the compiler. */
  readonly '~jobmap': { readonly payload: Payload; readonly result: Result };
}

/** The JobMap of a queue that declares none: any name, with a payload of unknown type. */
export type UntypedJobs = Record<string, unknown>;

/** The job names of a JobMap. */
export type JobName<Jobs> = keyof Jobs & string;

/** The payload type of a job name, or of any of several. */
export type PayloadOf<Jobs, Name extends keyof Jobs> = Name extends unknown
  ? Jobs[Name] extends WithResult<infer Payload, unknown>
    ? Payload
    : Jobs[Name]
  : never;

/** The result type of a job name: `unknown` unless it is declared with {@link WithResult}. */
export type ResultOf<Jobs, Name extends keyof Jobs> =
  Jobs[Name] extends WithResult<unknown, infer Result> ? Result : unknown;

/** The `payload` field, which may be left out when the payload may be `undefined`. */
export type PayloadField<Payload> =
  { payload: Payload } | (undefined extends Payload ? { payload?: Payload } : never);

/** A name with its payload, for each job of a JobMap. Checking `name` narrows `payload`. */
export type NamedPayload<Jobs> = {
  [Name in JobName<Jobs>]: { readonly name: Name; payload: PayloadOf<Jobs, Name> };
}[JobName<Jobs>];

/** The user's own data on a job. */
export type Meta = Record<string, unknown>;
