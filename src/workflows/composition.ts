import type { JobOptions } from '../queue/job-options.js';
import type { JobToAdd } from '../queue/queue.js';

/** The options of a step. A `delay` counts from when the steps before it have ended. */
export type StepOptions = Omit<JobOptions, 'unique'>;

/** Parts that run one after another. */
export interface Chain<Item> {
  readonly kind: 'chain';
  readonly parts: readonly Part<Item>[];
}

/** Parts that run side by side. */
export interface Group<Item> {
  readonly kind: 'group';
  readonly parts: readonly Part<Item>[];
}

/** The jobs that follow a batch, once all of its members have ended. They get the members' results. */
export interface BatchCallbacks<Item> {
  /** Runs however they ended. */
  readonly onComplete?: Item | undefined;
  /** Runs if all are done. */
  readonly onSuccess?: Item | undefined;
  /** Runs if any failed or was cancelled. */
  readonly onFailure?: Item | undefined;
}

/** A group with callbacks. */
export interface Batch<Item> {
  readonly kind: 'batch';
  readonly parts: readonly Part<Item>[];
  readonly callbacks: BatchCallbacks<Item>;
}

/** Jobs put together by `chain`, `group` and `batch`. */
export type Composition<Item> = Chain<Item> | Group<Item> | Batch<Item>;

/** A job, or jobs put together. */
export type Part<Item> = Item | Composition<Item>;

/** A composition whose names and payloads are those of a JobMap. */
export type Workflow<Jobs> = Composition<JobToAdd<Jobs, StepOptions>>;

/** The jobs anywhere in a part. */
export type ItemsOf<Each> = Each extends Composition<infer Item> ? Item : Each;

/** What can be a part, with arrays that stay mutable and names that stay literal. */
export type AnyPart<Name extends string = string> =
  ({ name: Name; payload?: unknown } & StepOptions) | Composition<unknown>;

/** Runs the parts in order. If one fails for good, those after it are cancelled. */
export function chain<Name extends string, Parts extends AnyPart<Name>[]>(
  ...parts: Parts
): Chain<ItemsOf<Parts[number]>>;
/** Takes them as one array, for more than a call can be given. */
export function chain<Name extends string, Each extends AnyPart<Name>>(
  parts: readonly Each[],
): Chain<ItemsOf<Each>>;
export function chain(...parts: unknown[]): Chain<unknown> {
  return { kind: 'chain', parts: listOf(parts) };
}

/** Runs the parts side by side, and ends when all have. One that fails does not stop the others. */
export function group<Name extends string, Parts extends AnyPart<Name>[]>(
  ...parts: Parts
): Group<ItemsOf<Parts[number]>>;
/** Takes them as one array, for more than a call can be given. */
export function group<Name extends string, Each extends AnyPart<Name>>(
  parts: readonly Each[],
): Group<ItemsOf<Each>>;
export function group(...parts: unknown[]): Group<unknown> {
  return { kind: 'group', parts: listOf(parts) };
}

/** Runs the members like a group, and then each callback that applies, once. */
export function batch<
  Name extends string,
  Each extends AnyPart<Name>,
  Callbacks extends BatchCallbacks<{ name: Name; payload?: unknown } & StepOptions>,
>(
  members: readonly Each[],
  callbacks: Callbacks,
): Batch<ItemsOf<Each> | NonNullable<Callbacks[keyof Callbacks]>>;
export function batch(parts: readonly unknown[], callbacks: BatchCallbacks<unknown>): Batch<unknown> {
  return { kind: 'batch', parts, callbacks };
}

function listOf(parts: unknown[]): readonly unknown[] {
  return parts.length === 1 && Array.isArray(parts[0]) ? parts[0] : parts;
}
