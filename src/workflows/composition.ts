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

/** Any value. As a constraint it makes the compiler keep literals and tuples as written, until a JobMap checks them. */
export type AsWritten =
  | ''
  | 0
  | (string & {})
  | (number & {})
  | boolean
  | []
  | AsWritten[]
  | { [key: string]: AsWritten }
  | NonNullable<unknown>
  | null
  | undefined;

/** Any job. */
export type AnyItem = { name: '' | (string & {}); payload?: AsWritten } & StepOptions;

/** Any part. */
export type AnyPart = AnyItem | Composition<unknown>;

/** Runs the parts in order. If one fails for good, those after it are cancelled. */
export function chain<Each extends AnyPart>(parts: readonly Each[]): Chain<ItemsOf<Each>>;
/** Takes the parts as arguments. */
export function chain<Parts extends AnyPart[]>(...parts: Parts): Chain<ItemsOf<Parts[number]>>;
export function chain(...parts: unknown[]): Chain<unknown> {
  return { kind: 'chain', parts: listOf(parts) };
}

/** Runs the parts side by side, and ends when all have. One that fails does not stop the others. */
export function group<Each extends AnyPart>(parts: readonly Each[]): Group<ItemsOf<Each>>;
/** Takes the parts as arguments. */
export function group<Parts extends AnyPart[]>(...parts: Parts): Group<ItemsOf<Parts[number]>>;
export function group(...parts: unknown[]): Group<unknown> {
  return { kind: 'group', parts: listOf(parts) };
}

/** Runs the members like a group, and then each callback that applies, once. */
export function batch<Each extends AnyPart, Callbacks extends BatchCallbacks<AnyItem>>(
  members: readonly Each[],
  callbacks: Callbacks,
): Batch<ItemsOf<Each> | NonNullable<Callbacks[keyof Callbacks]>>;
export function batch(parts: readonly unknown[], callbacks: BatchCallbacks<unknown>): Batch<unknown> {
  return { kind: 'batch', parts, callbacks };
}

function listOf(parts: unknown[]): readonly unknown[] {
  return parts.length === 1 && Array.isArray(parts[0]) ? parts[0] : parts;
}
