/** Goes on at once with a value, and later with a promise, so that one path serves synchronous callers too. */
export function whenReady<Value, Next>(
  value: Promise<Value> | Value,
  next: (value: Value) => Next,
): Promise<Next> | Next {
  return value instanceof Promise ? value.then(next) : next(value);
}
