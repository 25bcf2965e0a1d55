/** Goes on at once with a value, and later with a promise, so that one path serves synchronous callers too. */
export function whenReady<Value, Next>(
  value: Promise<Value> | Value,
  next: (value: Value) => Next,
): Promise<Next> | Next {
  return value instanceof Promise ? value.then(next) : next(value);
}

/** Work that yields each value that may be a promise, and is given what that comes to. */
export type Steps<Result> = Generator<unknown, Result, unknown>;

/** Like {@link whenReady}, for work with loops: it gives a promise only if a step did. */
export function runSteps<Result>(steps: Steps<Result>, given?: unknown): Promise<Result> | Result {
  for (let step = steps.next(given); ; step = steps.next(step.value)) {
    if (step.done) return step.value;
    if (step.value instanceof Promise) return step.value.then((value) => runSteps(steps, value));
  }
}
