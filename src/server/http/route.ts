import type { ZodType } from 'zod';
import type { Hub } from '../hub.js';
import { invalid, Problem } from './problem.js';

/** A request that has passed the guard and its route's schemas. */
export interface Call<Body = unknown, Query = unknown> {
  readonly hub: Hub;
  readonly request: Request;
  readonly body: Body;
  readonly query: Query;
  param(name: string): string;
}

/** One operation. A `GET` needs read access, and any other method write access. */
export interface Route<Body = unknown, Query = unknown> {
  readonly method: 'GET' | 'POST' | 'PUT' | 'DELETE';
  /** Below the base path, with parameters as `:name`. */
  readonly path: string;
  /** Without one, the route is left out of the OpenAPI document. */
  readonly summary?: string | undefined;
  readonly body?: ZodType<Body>;
  /** A body for the API page. Without one it makes one up, which a strict route refuses. */
  readonly example?: object;
  readonly query?: ZodType<Query>;
  /** Describes the answer, and is not checked. */
  readonly answer?: ZodType;
  /** Default 200. */
  readonly status?: number;
  /** Gives what is sent as JSON, or a `Reply`, or a whole `Response`. */
  handle(call: Call<Body, Query>): unknown;
}

/** JSON with a status or headers of its own. */
export class Reply {
  readonly status: number;
  readonly body: unknown;
  readonly headers: Record<string, string> | undefined;

  constructor(status: number, body: unknown, headers?: Record<string, string>) {
    this.status = status;
    this.body = body;
    this.headers = headers;
  }
}

/** Defines a route, as in `route('GET /jobs/:id', …)`. Its handler's types come from its schemas. */
export function route<Body = undefined, Query = undefined>(
  line: `${Route['method']} /${string}`,
  definition: Omit<Route<Body, Query>, 'method' | 'path'>,
): Route {
  const [method, path] = line.split(' ') as [Route['method'], string];
  return { method, path, ...definition };
}

/** The value as the schema gives it. The protocol has a status of its own for a bad retry policy. */
export function check<Value>(schema: ZodType<Value>, value: unknown): Value {
  const { data, error } = schema.safeParse(value);
  if (!error) return data;
  const issues = error.issues.slice(0, 5);
  const message = issues
    .map(({ path, message }) => `${path.join('.').slice(0, 200) || 'request'}: ${message.slice(0, 300)}`)
    .join('; ');
  if (issues.every(({ path }) => path.includes('retry')))
    throw new Problem(422, 'invalid_retry_policy', message);
  throw invalid(message);
}
