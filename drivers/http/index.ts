/**
 * A queue on a job server, and the receiving end of push delivery. Both need only `fetch`.
 *
 * @module jobmap/http
 */
export { createFetchHandler, type FetchHandlerOptions } from '../../src/plugins/push/fetch-handler.js';
export { HttpQueue, type HttpQueueOptions } from './http-queue.js';
export type { HttpSettings } from './options.js';
