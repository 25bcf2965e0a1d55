import { type Route, route } from '../../server/http/route.js';
import { jobRoutes } from './jobs.js';
import { limitRoutes } from './limits.js';
import { queueRoutes } from './queues.js';
import { scheduleRoutes } from './schedules.js';
import { workerRoutes } from './workers.js';
import { workflowRoutes } from './workflows.js';

/** The page, and the routes that only it uses. */
export const dashboardRoutes: readonly Route[] = [
  route('GET /', { handle: async () => (await import('../document.js')).respond() }),
  // It changes nothing. Whether the guard lets it through tells the page whether to offer changes.
  route('POST /dashboard/access', { handle: () => ({ changed: 0 }) }),
  ...queueRoutes,
  ...jobRoutes,
  ...workflowRoutes,
  ...scheduleRoutes,
  ...limitRoutes,
  ...workerRoutes,
];
