/**
 * The typed job queue.
 *
 * @module jobmap
 */
export type { Durability } from '../drivers/local/settings.js';
export { type CreateQueueOptions, createQueue } from './create-queue.js';
export {
  DuplicateJobError,
  JobCancelledError,
  JobFailedError,
  JobNotFoundError,
  LeaseLostError,
  NonRetryableError,
  OptionError,
  PluginError,
  QueueClosedError,
  QueueError,
  type QueueErrorCode,
  RateLimitError,
  SchemaError,
  type SchemaIssue,
  SerializationError,
  StoreError,
  type StoreErrorCode,
  TimeoutError,
  UnsupportedError,
} from './errors.js';
export type { LimitOptions, LimitScope, Limits, LimitValues, RateOptions } from './limits/limits.js';
export type { JobDefaults } from './queue/defaults.js';
export type {
  AnyEvent,
  EventName,
  JobEvent,
  OperationEvent,
  QueueEvents,
  WorkerEvent,
} from './queue/events.js';
export type { Health } from './queue/health.js';
export type { JobFilter, JobPage, ListOptions, PageOptions, QueueScope } from './queue/job-filter.js';
export type { JobDetails, JobError, JobInfo } from './queue/job-info.js';
export type {
  JobName,
  Meta,
  NamedPayload,
  PayloadField,
  PayloadOf,
  ResultOf,
  UntypedJobs,
  WithResult,
} from './queue/job-map.js';
export type {
  Backoff,
  BackoffFunction,
  DefaultJobOptions,
  JobOptions,
  UniqueOptions,
} from './queue/job-options.js';
export type { JobLog, Logger, LogLevel, LogLine } from './queue/logger.js';
export type {
  Middleware,
  MiddlewareChain,
  MiddlewareEntry,
  MiddlewareOptions,
  Phase,
} from './queue/middleware.js';
export type { AnyJobs, Plugin, ReserveContext } from './queue/plugins.js';
export type { PushContext, PushSource } from './queue/producer.js';
export { type AddArguments, type JobId, type JobToAdd, Queue, type StopOptions } from './queue/queue.js';
export type { QueueOptions } from './queue/queue-options.js';
export type { PluginRecord, RecordChange, Records } from './queue/records.js';
export type { JobSchemas } from './queue/schemas.js';
export type { RetentionOption, StoreQueueOptions } from './queue/store-options.js';
export {
  type DeadLetters,
  type GroupOptions,
  type HistoryOptions,
  type PauseOptions,
  type PurgeOptions,
  StoreQueue,
  type TransactionalJobOptions,
  type WaitOptions,
} from './queue/store-queue.js';
export type { ScheduleInfo, SchedulePolicy, Schedules, ScheduleTiming } from './schedules/schedules.js';
export type { History, HistoryPoint, HistoryRange } from './store/history.js';
export type { JobStatus } from './store/store.js';
export type { HeldJob, WorkerInfo } from './store/workers.js';
export type { Serializer } from './values/codec.js';
export type { Duration, DurationUnit } from './values/duration.js';
export type { Instant } from './values/instant.js';
export type { Handler, HandlerOptions, Handlers } from './worker/handlers.js';
export type { CompleteArguments, ExecContext, Job, JobOf } from './worker/job.js';
export type { ReservedJob, ReservedJobEndings, ReserveOptions } from './worker/pull.js';
export type { WorkOptions } from './worker/work-options.js';
export {
  type Batch,
  type BatchCallbacks,
  batch,
  type Chain,
  type Composition,
  chain,
  type Group,
  group,
  type StepOptions,
  type Workflow,
} from './workflows/composition.js';
export { defineWorkflow, type Graph, type GraphStepOptions, type StepJob } from './workflows/graph.js';
export type { RunInfo, RunSummary, StepInfo } from './workflows/run-info.js';
export type { RunStatus } from './workflows/run-records.js';
export {
  type RunFilter,
  type RunId,
  type StartOptions,
  WorkflowError,
  type Workflows,
} from './workflows/workflows.js';
