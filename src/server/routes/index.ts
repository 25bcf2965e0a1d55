import { dashboardRoutes } from '../../dashboard/routes/index.js';
import type { Route } from '../http/route.js';
import { addingRoutes } from '../native/adding.js';
import { operatingRoutes } from '../native/operating.js';
import { workingRoutes } from '../native/working.js';
import { cronRoutes } from './cron.js';
import { deadLetterRoutes } from './dead-letters.js';
import { docsRoutes } from './docs.js';
import { eventRoutes } from './events.js';
import { jobRoutes } from './jobs.js';
import { queueRoutes } from './queues.js';
import { schemaRoutes } from './schemas.js';
import { systemRoutes } from './system.js';
import { workerRoutes } from './workers.js';
import { workflowRoutes } from './workflows.js';

const API: readonly Route[] = [
  ...jobRoutes,
  ...workerRoutes,
  ...queueRoutes,
  ...deadLetterRoutes,
  ...cronRoutes,
  ...workflowRoutes,
  ...eventRoutes,
  ...schemaRoutes,
  ...systemRoutes,
];

/** Every route of a server. */
export const ROUTES: readonly Route[] = [
  ...API,
  ...docsRoutes(API),
  ...addingRoutes,
  ...workingRoutes,
  ...operatingRoutes,
  ...dashboardRoutes,
];
