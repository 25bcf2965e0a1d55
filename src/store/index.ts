/**
 * The contracts that a back end implements.
 *
 * @module jobmap/store
 */
export type * from './back-end.js';
export type * from './driver.js';
export type { BackoffSpec, JobSpec, JobState, Span, StepTie, StoredError } from './job-data.js';
export * from './store.js';
