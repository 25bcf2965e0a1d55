import { type Context, Hono } from 'hono';
import { getPath } from 'hono/utils/url';
import { callbackFailed } from '../../queue/events.js';
import { newId } from '../../values/id.js';
import type { Hub } from '../hub.js';
import { readJson } from './body.js';
import type { Guard } from './guard.js';
import { notFound, Problem, problemOf } from './problem.js';
import { check, Reply, type Route } from './route.js';

/** What a router is made of. */
export interface RouterParts {
  readonly hub: Hub;
  readonly guard: Guard;
  readonly routes: readonly Route[];
  readonly basePath: string;
  readonly maxBodyBytes: number;
}

/** Load balancers ask for these with no credentials. */
const PROBES: readonly string[] = ['/health', '/ready', '/ojs/v1/health', '/ojs/v1/ready'];
/** Stands for any path that is not below the base. No route has it. */
const OUTSIDE = '/..';
const REQUEST_ID = /^[!-~]{1,200}$/;

/** Gives a fetch handler in which every route, and every path without one, is behind the guard. */
export function createRouter(parts: RouterParts): (request: Request) => Promise<Response> {
  const { hub, guard, routes, basePath, maxBodyBytes } = parts;

  const answer = async (context: Context, route: Route | undefined): Promise<Response> => {
    const request = context.req.raw;
    const sent = request.headers.get('x-request-id');
    const id = sent !== null && REQUEST_ID.test(sent) ? sent : newId();
    try {
      const isProbe = route !== undefined && PROBES.includes(route.path);
      const guarding = guard(request, isProbe);
      if (guarding) await guarding;
      if (!route) throw noRoute(request, basePath);
      const json = route.body && (await readJson(request, maxBodyBytes));
      if (route.body && json === undefined && !route.body.safeParse({}).success)
        throw new Problem(400, 'invalid_payload', 'The body is empty. Send JSON.');
      const opening = isProbe ? undefined : hub.open();
      if (opening) await opening;
      const result = await route.handle({
        hub,
        request,
        body: route.body && check(route.body, json === undefined ? {} : json),
        query: route.query && check(route.query, context.req.query()),
        param: (name) => context.req.param(name) as string,
      });
      if (result instanceof Reply) return send(result, id);
      if (!(result instanceof Response)) return send(new Reply(route.status ?? 200, result), id);
      for (const [name, value] of Object.entries(commonHeaders(id))) result.headers.set(name, value);
      return result;
    } catch (thrown) {
      const problem = problemOf(thrown);
      if (problem.status === 500) hub.report(callbackFailed(`Request ${id}`, thrown));
      const error = { ...problem.describe(), docs_url: `${basePath}/docs`, request_id: id };
      return send(new Reply(problem.status, { error }, problem.extras.headers), id);
    }
  };

  const app = new Hono({ getPath: (request) => pathBelow(basePath, getPath(request)) });
  for (const route of routes) app.on(route.method, route.path, (context) => answer(context, route));
  app.notFound((context) => answer(context, undefined));
  return async (request) => app.fetch(request);
}

function noRoute(request: Request, basePath: string): Problem {
  const path = getPath(request);
  if (pathBelow(basePath, path) !== OUTSIDE) return notFound('route', `${request.method} ${path}`);
  const message = `The path does not start with ${basePath}. If a framework removes that, as Express does, give no "basePath".`;
  return new Problem(404, 'not_found', message);
}

function pathBelow(basePath: string, path: string): string {
  if (path === basePath) return '/';
  return path.startsWith(`${basePath}/`) ? path.slice(basePath.length) : OUTSIDE;
}

function commonHeaders(id: string): Record<string, string> {
  return { 'OJS-Version': '1.0', 'X-Request-Id': id, 'X-Content-Type-Options': 'nosniff' };
}

function send({ status, body, headers: own }: Reply, id: string): Response {
  const headers = commonHeaders(id);
  headers['Content-Type'] = 'application/openjobspec+json';
  headers['Cache-Control'] = 'no-store';
  if (own) Object.assign(headers, own);
  return new Response(status === 204 ? null : JSON.stringify(body), { status, headers });
}
