import type { Route } from '../http/route.js';
import { systemRoutes } from './system.js';

/** Every route of a server. */
export const ROUTES: readonly Route[] = [...systemRoutes];
