import type { Engine } from '../store/engine.js';
import type { Codec } from '../values/codec.js';
import type { JobRequest, Route } from './producer.js';

/** What the features of a queue on a store may use of it. */
export interface Counter {
  readonly queue: string;
  readonly codec: Codec;
  engine(): Promise<Engine>;
  /** Takes jobs through their checks, schemas and push middleware, to the route's own `push`. */
  submit(jobs: readonly (JobRequest & { name: string })[], route: Route): Promise<string[]> | string[];
  setHandler(name: string, handler: (...args: never[]) => unknown): void;
}
