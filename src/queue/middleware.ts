import { OptionError, QueueError } from '../errors.js';
import { checkChoice, checkFunction, checkKeys, checkName } from '../values/checks.js';

/** The phases of a chain, from the outermost to the innermost. */
export type Phase = 'guard' | 'validate' | 'transform' | 'observe' | 'execute' | 'finalize';

const PHASES: readonly Phase[] = ['guard', 'validate', 'transform', 'observe', 'execute', 'finalize'];

/**
 * Wraps the rest of its chain, which `next` runs. In an exec chain `next` gives the handler's
 * result; a middleware that returns anything but `undefined` replaces it.
 */
export type Middleware<Context> = (context: Context, next: () => Promise<unknown>) => unknown;

/** One link of a chain. */
export interface MiddlewareEntry<Context> {
  readonly name: string;
  readonly phase: Phase;
  readonly middleware: Middleware<Context>;
  readonly when?: ((context: Context) => boolean) | undefined;
}

/** Where a middleware goes. */
export interface MiddlewareOptions<Context = unknown> {
  /** Default `'execute'`. */
  phase?: Phase;
  /** Other jobs pass the middleware by, at almost no cost. It may be asked more than once for a job. */
  when?: ((context: Context) => boolean) | undefined;
}

/** Named middleware, run like the layers of an onion: by phase, and in order within each phase. */
export class MiddlewareChain<Context> {
  /** Replaced, never changed, so that jobs in flight keep the chain they started with. */
  #entries: readonly MiddlewareEntry<Context>[] = [];

  /** Adds a middleware at the end of its phase. */
  add(name: string, middleware: Middleware<Context>, options: MiddlewareOptions<Context> = {}): this {
    return this.#insert(this.#entries.length, { name, middleware, ...readOptions(options) });
  }

  /** Adds a middleware at the start of its phase. */
  prepend(name: string, middleware: Middleware<Context>, options: MiddlewareOptions<Context> = {}): this {
    return this.#insert(0, { name, middleware, ...readOptions(options) });
  }

  /** Adds a middleware just outside an existing one, in that one's phase. */
  insertBefore(existing: string, name: string, middleware: Middleware<Context>): this {
    const anchor = this.#find(existing);
    return this.#insert(this.#entries.indexOf(anchor), { name, middleware, phase: anchor.phase });
  }

  /** Adds a middleware just inside an existing one, in that one's phase. */
  insertAfter(existing: string, name: string, middleware: Middleware<Context>): this {
    const anchor = this.#find(existing);
    return this.#insert(this.#entries.indexOf(anchor) + 1, { name, middleware, phase: anchor.phase });
  }

  /** Removes a middleware, and tells whether it was there. */
  remove(name: string): boolean {
    const had = this.has(name);
    this.#entries = this.#entries.filter((entry) => entry.name !== name);
    return had;
  }

  has(name: string): boolean {
    return this.#entries.some((entry) => entry.name === name);
  }

  /** The middleware in the order they run. */
  entries(): readonly MiddlewareEntry<Context>[] {
    return this.#entries;
  }

  clear(): void {
    this.#entries = [];
  }

  #find(name: string): MiddlewareEntry<Context> {
    const entry = this.#entries.find((other) => other.name === name);
    if (!entry) throw new OptionError(`This chain has no middleware named "${name}".`);
    return entry;
  }

  #insert(index: number, entry: MiddlewareEntry<Context>): this {
    checkName('name', entry.name);
    checkFunction('middleware', entry.middleware);
    if (this.has(entry.name))
      throw new OptionError(`This chain already has a middleware named "${entry.name}".`);
    const entries = this.#entries.toSpliced(index, 0, entry);
    this.#entries = Object.freeze(entries.sort((a, b) => PHASES.indexOf(a.phase) - PHASES.indexOf(b.phase)));
    return this;
  }
}

function readOptions<Context>(
  options: MiddlewareOptions<Context>,
): Pick<MiddlewareEntry<Context>, 'phase' | 'when'> {
  checkKeys('A middleware', options, ['phase', 'when']);
  const { phase, when } = options;
  if (when !== undefined) checkFunction('when', when);
  return { phase: checkChoice('phase', phase ?? 'execute', PHASES), when };
}

/** What `next` gives. It knows whether the middleware has awaited it, and so has seen its failure. */
class Inner extends Promise<unknown> {
  static override readonly [Symbol.species] = Promise;
  isAwaited = false;
  isOver = false;

  static around(running: Promise<unknown>): Inner {
    const inner = new Inner((resolve, reject) => running.then(resolve, reject));
    const markOver = (): void => {
      inner.isOver = true;
    };
    Promise.prototype.then.call(inner, markOver, markOver);
    return inner;
  }

  // biome-ignore lint/suspicious/noThenProperty: `await`, `catch` and `finally` all come through here
  override then<Value = unknown, Caught = never>(
    onValue?: ((value: unknown) => PromiseLike<Value> | Value) | null,
    onError?: ((error: unknown) => PromiseLike<Caught> | Caught) | null,
  ): Promise<Value | Caught> {
    this.isAwaited = true;
    return super.then(onValue, onError);
  }
}

/** The place of the first middleware from `depth` on that is for this job, or else the length of the chain. */
export function firstFor<Context>(
  entries: readonly MiddlewareEntry<Context>[],
  context: Context,
  depth = 0,
): number {
  for (let index = depth; ; index++) {
    const when = entries[index]?.when;
    if (!when || when(context)) return index;
  }
}

/** Runs a chain around its core. */
export async function runChain<Context>(
  entries: readonly MiddlewareEntry<Context>[],
  context: Context,
  core: () => unknown,
  from = 0,
): Promise<unknown> {
  const depth = firstFor(entries, context, from);
  const entry = entries[depth];
  if (!entry) return core();
  let inner: Inner | undefined;
  const returned = await entry.middleware(context, () => {
    if (inner) throw new QueueError('INVALID_STATE', `The middleware "${entry.name}" called next() twice.`);
    inner = Inner.around(runChain(entries, context, core, depth + 1));
    return inner;
  });
  // A middleware that did not wait for `next` must not end the job while its handler runs, or hide its failure.
  if (inner && !(inner.isAwaited && inner.isOver)) await inner;
  if (returned !== undefined) return returned;
  // If the inner part failed, this middleware has caught that, and chosen to go on.
  return inner?.catch(() => undefined);
}
