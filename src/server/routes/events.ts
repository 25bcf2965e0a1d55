import { z } from 'zod';
import { normalizeId } from '../../values/id.js';
import { invalid } from '../http/problem.js';
import { type Route, route } from '../http/route.js';
import { isWanted, timeOfEvent } from '../ojs/events.js';
import { readEvents, type Source } from '../ojs/feeds.js';
import { count, name, queueNames } from '../ojs/shapes.js';

const list = z.string().transform((text) => text.split(',').map((each) => each.trim()));
const filter = z.object({
  types: list.optional().describe('Such as job.completed,job.discarded'),
  queues: list.pipe(queueNames).optional(),
  channel: name.optional().describe('job:ID or queue:NAME'),
});

function sourceOf({ queues, channel }: z.output<typeof filter>): Source {
  if (channel === undefined || channel === 'all') return { queues };
  const [, kind, subject = ''] = /^(job|queue):(.+)$/.exec(channel) ?? [];
  const jobId = kind === 'job' ? normalizeId(subject) : undefined;
  if (kind !== 'queue' && !jobId) throw invalid('channel: must be job:ID or queue:NAME');
  return jobId ? { jobId } : { queues: [subject] };
}

export const eventRoutes: Route[] = [
  route('GET /ojs/v1/events', {
    summary: 'Read the latest events, or those after one',
    query: filter.extend({ after: z.string().optional(), limit: count(1, 1000, 100) }),
    async handle({ hub, query }) {
      const { types, after = '', limit } = query;
      const all = await readEvents(hub, sourceOf(query), timeOfEvent(after));
      const found = all.filter(({ id, type }) => id > after && isWanted(type, types));
      const events = after ? found.slice(0, limit) : found.slice(-limit);
      return { events, cursor: events.at(-1)?.id, has_more: after !== '' && found.length > limit };
    },
  }),

  route('GET /ojs/v1/events/stream', {
    summary: 'Follow events, as server-sent events',
    query: filter,
    handle: ({ hub, query, request }) =>
      hub.feeds.stream(sourceOf(query), query.types, request.headers.get('last-event-id') ?? undefined),
  }),
];
