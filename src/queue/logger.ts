import { checkFunction } from '../values/checks.js';

/** How much a log line matters. */
export type LogLevel = 'debug' | 'info' | 'warn' | 'error';

/**
 * Where the queue logs. One with a `fatal` method, like pino's, is called with `(fields, message)`;
 * any other, like `console`, with `(message, fields)`.
 */
export type Logger = Record<Exclude<LogLevel, 'debug'>, (...args: never[]) => void> & {
  debug?: (...args: never[]) => void;
};

/** Writes one line. */
export type LogLine = (message: string, fields?: Record<string, unknown>) => void;

/** Logs with the job's id, name and queue. Called directly, it logs at `info`. */
export type JobLog = LogLine & Record<LogLevel, LogLine>;

/** A logger of either shape, behind one call. */
export type Log = (level: LogLevel, message: string, fields: Record<string, unknown>) => void;

/** With no logger, lines go to the console, and `debug` nowhere. */
export function createLog(logger: Logger | undefined): Log {
  // The console takes its first argument as a format, in which a message's own % would swallow the fields.
  if (logger === undefined) {
    return (level, message, fields) => level !== 'debug' && console[level]('[jobmap] %s', message, fields);
  }
  if (logger === console) return (level, message, fields) => console[level]('%s', message, fields);
  for (const level of ['info', 'warn', 'error'] as const) checkFunction(`logger.${level}`, logger?.[level]);
  const target = logger as Partial<Record<LogLevel, (...args: unknown[]) => void>>;
  if ('fatal' in logger) return (level, message, fields) => target[level]?.(fields, message);
  return (level, message, fields) => target[level]?.(message, fields);
}

export function createJobLog(log: Log, job: Record<string, unknown>): JobLog {
  const at =
    (level: LogLevel): LogLine =>
    (message, fields) =>
      log(level, message, { ...fields, ...job });
  return Object.assign(at('info'), {
    debug: at('debug'),
    info: at('info'),
    warn: at('warn'),
    error: at('error'),
  });
}
