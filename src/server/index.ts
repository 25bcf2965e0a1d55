/**
 * An HTTP server for any store, which speaks the Open Job Spec.
 *
 * @module jobmap/server
 */
export { createServer, type JobServer, type ServerOptions } from './create-server.js';
export type { Access, AccessOptions } from './http/guard.js';
export { type RunningServer, type ServeOptions, serve } from './serve.js';
