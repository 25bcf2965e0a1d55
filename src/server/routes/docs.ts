import { type ZodType, z } from 'zod';
import { type Route, route } from '../http/route.js';
import type { Fields } from '../ojs/shapes.js';
import { VERSION } from './system.js';

const MEDIA_TYPE = 'application/openjobspec+json';
const POLICY =
  "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'";

const PAGE = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<title>jobmap API</title>
<link rel="stylesheet" href="docs/swagger-ui.css">
<div id="docs"></div>
<script src="docs/swagger-ui.js"></script>
</html>`;
const START = `SwaggerUIBundle({ url: 'openapi.json', dom_id: '#docs', validatorUrl: null });`;

const refusal = z.object({
  error: z.looseObject({
    code: z.string(),
    message: z.string(),
    retryable: z.boolean(),
    request_id: z.string(),
  }),
});

function jsonSchemaOf(schema: ZodType): Fields {
  const { $schema: _, ...described } = z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' });
  return described;
}

function contentOf(schema: ZodType, example?: object): Fields {
  return { [MEDIA_TYPE]: { schema: jsonSchemaOf(schema), example } };
}

function operationOf({ path, summary, body, example, query, answer, status = 200 }: Route): Fields {
  const inPath = [...path.matchAll(/:(\w+)/g)].map(([, name]) => ({
    name,
    in: 'path',
    required: true,
    schema: { type: 'string' },
  }));
  const inQuery = Object.entries((query && jsonSchemaOf(query).properties) ?? {}).map(([name, schema]) => ({
    name,
    in: 'query',
    schema,
  }));
  return {
    summary,
    tags: [path.startsWith('/ojs/v1/') ? path.split('/')[3] : 'server'],
    parameters: [...inPath, ...inQuery],
    requestBody: body && { required: true, content: contentOf(body, example) },
    responses: {
      [status]: { description: 'Done', content: answer && contentOf(answer) },
      default: { $ref: '#/components/responses/Refusal' },
    },
  };
}

/** The OpenAPI document, made of the schemas that check the requests. */
function documentOf(routes: readonly Route[]): Fields {
  const paths: Record<string, Fields> = {};
  for (const each of routes.filter(({ summary }) => summary)) {
    const path = each.path.replace(/:(\w+)/g, '{$1}');
    paths[path] = { ...paths[path], [each.method.toLowerCase()]: operationOf(each) };
  }
  return {
    openapi: '3.1.0',
    info: { title: 'jobmap', version: VERSION, description: 'The HTTP binding of the Open Job Spec.' },
    // Relative to the document, so it holds under any path and behind any proxy.
    servers: [{ url: '.' }],
    security: [{ token: [] }],
    paths,
    components: {
      securitySchemes: { token: { type: 'http', scheme: 'bearer' } },
      responses: { Refusal: { description: 'Refused', content: contentOf(refusal) } },
    },
  };
}

function file(type: string, text: string): Response {
  const headers = { 'Content-Type': `${type}; charset=utf-8`, 'Content-Security-Policy': POLICY };
  return new Response(text, { headers });
}

/** The routes that describe the others. */
export function docsRoutes(routes: readonly Route[]): Route[] {
  const swagger = () => import('./swagger.js');
  return [
    route('GET /openapi.json', {
      handle: () => file('application/json', JSON.stringify(documentOf(routes))),
    }),
    route('GET /docs', { handle: () => file('text/html', PAGE) }),
    route('GET /docs/swagger-ui.css', { handle: async () => file('text/css', (await swagger()).styles) }),
    route('GET /docs/swagger-ui.js', {
      handle: async () => file('text/javascript', `${(await swagger()).script}\n;${START}`),
    }),
  ];
}
