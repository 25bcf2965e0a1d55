import type { StoredJob } from '../../store/store.js';
import { Alarm } from '../../values/timers.js';
import type { Hub } from '../hub.js';
import { byId, eventsOf, isWanted, type JobEvent, recentJobs, timeOfEvent } from './events.js';

const POLL_MS = 200;
/** A job may be stored this long after the time that it bears, by a slow commit or another clock. */
const SLACK_MS = 3000;
const PING_MS = 15_000;
/** A reader that is this many bytes behind is cut off, and may come back with `Last-Event-ID`. */
const MAX_BACKLOG = 2 ** 22;

/** Whose events to read: one job's, those of some queues, or with neither those of all. */
export interface Source {
  readonly jobId?: string | undefined;
  readonly queues?: readonly string[] | undefined;
}

/** Hears new events, or with none, that there will be no more. */
type Reader = (events: readonly JobEvent[] | undefined) => void;

interface Feed {
  readonly readers: Set<Reader>;
  readonly alarm: Alarm;
  /** The events that the last look found. There are none before the first. */
  seen: Set<string> | undefined;
  lookedAt: number;
  first?: Promise<void>;
}

/** Reads the events of a source from a time on, oldest first. */
export async function readEvents(hub: Hub, { jobId, queues }: Source, since: number): Promise<JobEvent[]> {
  const { link } = hub.engine;
  const jobs: StoredJob[] = jobId ? [...(await link.getJobs([jobId], 0)).values()] : [];
  for (const queue of jobId ? [] : (queues ?? (await hub.queue.listQueues())))
    jobs.push(...(await recentJobs(link, queue, since)));
  return jobs
    .flatMap((job) => eventsOf(job, hub.codec, link.now()))
    .filter(({ id, type }) => type === 'job.progress' || timeOfEvent(id) >= since)
    .sort(byId);
}

/** Live event streams. All readers of one source share one poll, and there is none without a reader. */
export class Feeds {
  readonly #hub: Hub;
  readonly #feeds = new Map<string, Feed>();

  constructor(hub: Hub) {
    this.#hub = hub;
  }

  /** Server-sent events from now on, or from after the event with the id. */
  async stream(
    source: Source,
    types: readonly string[] | undefined,
    after: string | undefined,
  ): Promise<Response> {
    const key = JSON.stringify(source);
    const feed = this.#feeds.get(key) ?? this.#open(key, source);
    await feed.first;
    const missed = after
      ? (await readEvents(this.#hub, source, timeOfEvent(after))).filter(({ id }) => id > after)
      : [];
    let reader: Reader;
    const start = (controller: ReadableStreamDefaultController<Uint8Array>): void => {
      let sentAt = -Infinity;
      reader = (events) => {
        if (!events || (controller.desiredSize ?? 0) < 0) {
          feed.readers.delete(reader);
          return controller.close();
        }
        const text = events.flatMap((event) => (isWanted(event.type, types) ? frameOf(event) : [])).join('');
        if (text === '' && performance.now() - sentAt < PING_MS) return;
        sentAt = performance.now();
        controller.enqueue(Buffer.from(text || ':\n\n'));
      };
      feed.readers.add(reader);
      reader(missed);
      // The feed may have ended while the missed events were read.
      if (this.#feeds.get(key) !== feed) reader(undefined);
    };
    const body = new ReadableStream<Uint8Array>(
      { start, cancel: () => void feed.readers.delete(reader) },
      { highWaterMark: MAX_BACKLOG, size: (chunk) => chunk.length },
    );
    const headers = {
      'Content-Type': 'text/event-stream',
      'Cache-Control': 'no-store',
      'X-Accel-Buffering': 'no',
    };
    return new Response(body, { headers });
  }

  close(): void {
    for (const [key, feed] of this.#feeds) this.#end(key, feed);
  }

  #open(key: string, source: Source): Feed {
    let idleLooks = 0;
    const look = async (): Promise<void> => {
      const now = this.#hub.driver.now();
      const events = await readEvents(this.#hub, source, feed.lookedAt - SLACK_MS);
      const { seen } = feed;
      [feed.seen, feed.lookedAt] = [new Set(events.map(({ id }) => id)), now];
      const fresh = seen ? events.filter(({ id }) => !seen.has(id)) : [];
      for (const reader of feed.readers) reader(fresh);
    };
    const again = (): void => {
      idleLooks = feed.readers.size > 0 ? 0 : idleLooks + 1;
      if (idleLooks * POLL_MS > SLACK_MS || this.#hub.isClosed) this.#end(key, feed);
      else feed.alarm.ringWithin(POLL_MS);
    };
    const alarm = new Alarm(() => this.#hub.inBackground(() => look().finally(again)), { keepsAlive: false });
    const feed: Feed = { readers: new Set(), alarm, seen: undefined, lookedAt: this.#hub.driver.now() };
    this.#feeds.set(key, feed);
    feed.first = look().then(again, (error) => {
      this.#end(key, feed);
      throw error;
    });
    return feed;
  }

  #end(key: string, feed: Feed): void {
    if (this.#feeds.get(key) === feed) this.#feeds.delete(key);
    feed.alarm.clear();
    for (const reader of feed.readers) reader(undefined);
  }
}

function frameOf(event: JobEvent): string {
  return `id: ${event.id}\nevent: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`;
}
