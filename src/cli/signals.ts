/** A terminal signals a whole process group, and a wrapper such as npx passes the same signal on again. */
const ECHO_MS = 500;

export const STOP_SIGNALS = ['SIGTERM', 'SIGINT'] as const;

/** Calls `stop` at the first SIGTERM or SIGINT, and as urgent at any later one. */
export function onStopSignal(stop: (isUrgent: boolean) => void): void {
  let firstAt: number | undefined;
  const hear = (): void => {
    if (firstAt === undefined) {
      firstAt = performance.now();
      stop(false);
    } else if (performance.now() - firstAt > ECHO_MS) stop(true);
  };
  for (const signal of STOP_SIGNALS) process.on(signal, hear);
}
