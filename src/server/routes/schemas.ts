import { z } from 'zod';
import { notFound } from '../http/problem.js';
import { type Route, route } from '../http/route.js';
import { compile } from '../json-schemas.js';
import { fields, name } from '../ojs/shapes.js';
import { stamp } from '../ojs/view.js';
import { pageOf, paging } from './paging.js';

export const schemaRoutes: Route[] = [
  route('POST /ojs/v1/schemas', {
    summary: 'Register a JSON Schema, which the arguments of a job type must then match',
    body: z.object({ type: name, schema: fields, version: name.default('1'), uri: name.optional() }),
    status: 201,
    async handle({ hub, body }) {
      await compile(body.schema);
      const uri = body.uri ?? `urn:ojs:schema:${body.type}:${body.version}`;
      const schema = { ...body, uri, created_at: stamp(hub.driver.now()) };
      await hub.schemas.set(uri, schema);
      return { schema };
    },
  }),

  route('GET /ojs/v1/schemas', {
    summary: 'List schemas',
    query: paging,
    async handle({ hub, query }) {
      const { items, pagination } = pageOf((await hub.schemas.current()).all, query);
      return { schemas: items, pagination };
    },
  }),

  route('GET /ojs/v1/schemas/:uri', {
    summary: 'Read a schema',
    async handle({ hub, param }) {
      const schema = (await hub.schemas.current()).all.find(({ uri }) => uri === param('uri'));
      if (!schema) throw notFound('schema', param('uri'));
      return { schema };
    },
  }),

  route('DELETE /ojs/v1/schemas/:uri', {
    summary: 'Remove a schema',
    async handle({ hub, param }) {
      if (!(await hub.schemas.set(param('uri'), undefined))) throw notFound('schema', param('uri'));
      return { deleted: true, uri: param('uri') };
    },
  }),
];
