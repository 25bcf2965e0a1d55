import { OptionError, QueueError } from '../errors.js';
import type { UntypedJobs } from '../queue/job-map.js';
import { JOB_OPTIONS } from '../queue/job-options.js';
import type { Queue } from '../queue/queue.js';
import type { Span } from '../store/job-data.js';
import { checkFunction, checkKeys, checkName, checkNames, show } from '../values/checks.js';
import { type Job, SKIPPED } from '../worker/job.js';
import { type Blueprint, extend } from './blueprint.js';
import type { StepOptions } from './composition.js';

/** The job of a step: its `payload` is the workflow's input, and its `parentResults` are by step name. */
export interface StepJob<Input, Results, Result = unknown> extends Omit<Job<Input, Result>, 'parentResults'> {
  /** The results of all steps that it comes after, directly or not. That of a skipped step is `undefined`. */
  readonly parentResults: Results;
}

/** What the compiler knows of a step. */
export interface StepType {
  readonly result: unknown;
  /** The names of all steps that it comes after. */
  readonly ancestors: string;
  readonly maySkip: boolean;
}

/** The steps of a graph so far, by name. */
export type StepTypes = Record<string, StepType>;

/** The results of the named steps. */
export type ResultsOf<Steps extends StepTypes, Names extends keyof Steps = keyof Steps> = {
  readonly [Name in Names]: Steps[Name]['result'] | (Steps[Name]['maySkip'] extends true ? undefined : never);
};

/** The results that a step sees when it comes after the named ones. */
export type ResultsAfter<Steps extends StepTypes, After extends keyof Steps> = ResultsOf<
  Steps,
  After | (Steps[After]['ancestors'] & keyof Steps)
>;

/** The options of a step of a graph. */
export interface GraphStepOptions<Input, Results, Result, After, Answer = Promise<boolean> | boolean>
  extends StepOptions {
  /** Earlier steps that must end first. Without any, it starts with the workflow. */
  after?: readonly After[] | undefined;
  /** If this gives `false`, the step is skipped, and so is each step that comes only after skipped ones. */
  when?: ((job: StepJob<Input, Results>) => Answer) | undefined;
  /** Undoes the step if the workflow later fails or is cancelled. It runs as a job with the step's options. */
  compensate?:
    | ((job: StepJob<Input, Results> & { readonly result: Result }, queue: Queue) => unknown)
    | undefined;
}

/** The steps with one more. */
export type WithStep<
  Steps extends StepTypes,
  Name extends string,
  Result,
  After extends keyof Steps,
  HasWhen,
> = Steps & {
  [Key in Name]: {
    result: Result;
    ancestors: (After & string) | Steps[After]['ancestors'];
    maySkip: HasWhen extends true
      ? true
      : [After] extends [never]
        ? false
        : false extends Steps[After]['maySkip']
          ? false
          : true;
  };
};

type AnyStepJob = StepJob<unknown, Record<string, unknown>>;
type StepHandler = (job: AnyStepJob, queue: Queue<UntypedJobs>) => unknown;

interface Step extends GraphStepOptions<unknown, Record<string, unknown>, unknown, string> {
  readonly name: string;
  readonly handler: StepHandler;
  readonly ancestors: ReadonlySet<string>;
}

const MAX_STEPS = 1000;
const WHEN_STEP = 'jobmap:when';
const STEP_KEYS = ['after', 'when', 'compensate', ...JOB_OPTIONS.filter((key) => key !== 'unique')];

/** Ends the job name of a step's compensation. */
export const UNDO_SUFFIX = ':undo';

/** A workflow of named steps with their handlers. It never changes: `step` gives a new one. */
export class Graph<Input = unknown, Steps extends StepTypes = Record<never, never>> {
  readonly kind = 'graph';
  readonly name: string;
  readonly #steps: readonly Step[];

  /** @internal */
  constructor(name: string, steps: readonly unknown[]) {
    this.name = name;
    this.#steps = steps as Step[];
  }

  /** Adds a step. Its jobs are named `WORKFLOW:STEP`. What the handler returns is its result. */
  step<
    Name extends string,
    Result,
    After extends keyof Steps & string = never,
    Own = Input,
    Answer extends Promise<boolean> | boolean = never,
  >(
    name: Name extends keyof Steps ? 'a name that no other step has' : Name,
    handler: (job: StepJob<Input & Own, ResultsAfter<Steps, NoInfer<After>>>, queue: Queue) => Result,
    options?: GraphStepOptions<
      NoInfer<Input & Own>,
      ResultsAfter<Steps, NoInfer<After>>,
      NoInfer<Awaited<Result>>,
      After,
      Answer
    >,
  ): Graph<
    Input & Own,
    WithStep<Steps, Name, Awaited<Result>, After, [Answer] extends [never] ? false : true>
  >;
  step(name: string, handler: unknown, options: object = {}): unknown {
    checkName('name', `${this.name}:${checkName('name', name)}${UNDO_SUFFIX}`);
    checkFunction('handler', handler);
    checkKeys(`Step ${show(name)}`, options, STEP_KEYS);
    const { after = [], when, compensate } = options as Step;
    if (when !== undefined) checkFunction('when', when);
    if (compensate !== undefined) checkFunction('compensate', compensate);
    if (name.endsWith(UNDO_SUFFIX))
      throw new OptionError(`The name of a step cannot end in "${UNDO_SUFFIX}".`);
    if (this.#find(name))
      throw new OptionError(`Workflow ${show(this.name)} already has a step named ${show(name)}.`);
    if (this.#steps.length === MAX_STEPS)
      throw new OptionError(`A graph has at most ${MAX_STEPS} steps. For more, use group().`);
    const ancestors = checkNames('after', after).flatMap((other) => {
      const step = this.#find(other);
      if (step) return [other, ...step.ancestors];
      throw new OptionError(
        `Step ${show(name)} comes after ${show(other)}, which is no earlier step. Naming only earlier steps rules out a cycle.`,
      );
    });
    const step = { ...options, name, handler, after: [...new Set(after)], ancestors: new Set(ancestors) };
    return new Graph(this.name, [...this.#steps, step]);
  }

  /** @internal */
  blueprint(input: unknown): Blueprint {
    const all = this.#steps;
    const steps = all.map(({ name, handler, after = [], when, compensate, ancestors, ...options }) => ({
      name,
      request: { ...options, name: `${this.name}:${name}`, payload: input },
      reads: all.reduce<readonly Span[]>(
        (spans, other, index) => (ancestors.has(other.name) ? extend(spans, index, index + 1) : spans),
        [],
      ),
      wiring: {
        next: all.flatMap((other, index) => (other.after?.includes(name) ? index : [])),
        needs: after.length,
        ...(compensate && { canUndo: true as const }),
      },
    }));
    return { name: this.name, isGraph: true, steps, joins: [] };
  }

  /** @internal */
  *handlers(): Generator<[jobName: string, handler: StepHandler]> {
    for (const step of this.#steps) {
      const { name, handler, when, compensate } = step;
      yield [
        `${this.name}:${name}`,
        async (job, queue) => {
          requireResults(step, job);
          // The answer is stored, or a step that has begun could be skipped after a sleep or a failed attempt.
          return !when || (await job.step(WHEN_STEP, async () => Boolean(await when(job))))
            ? handler(job, queue)
            : SKIPPED;
        },
      ];
      if (!compensate) continue;
      yield [
        `${this.name}:${name}${UNDO_SUFFIX}`,
        async (job, queue) => {
          await compensate(Object.assign(job, { result: job.parentResults[name] }), queue);
        },
      ];
    }
  }

  #find(name: string): Step | undefined {
    return this.#steps.find((step) => step.name === name);
  }
}

/** Starts the definition of a graph. `Input` is what `workflows.start` takes, and each step gets as its `payload`. */
export function defineWorkflow<Input = unknown>(name: string): Graph<Input> {
  return new Graph(checkName('name', name), []);
}

/** A run keeps the graph that it started with. A handler from another version must not run on results that are not there. */
function requireResults({ name, ancestors }: Step, { parentResults }: AnyStepJob): void {
  const missing = [...ancestors].find((other) => !(other in parentResults));
  if (missing === undefined) return;
  const message = `In this worker, step ${show(name)} comes after ${show(missing)}, but in this run it does not. Run a worker with the definition that the run started with.`;
  throw new QueueError('WORKFLOW_CHANGED', message, { retryable: true });
}
