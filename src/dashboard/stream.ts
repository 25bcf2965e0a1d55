import { callbackFailed } from '../queue/events.js';
import { problemOf } from '../server/http/problem.js';
import type { Hub } from '../server/hub.js';

/** Sends each value as a line of JSON when it is made. The work ends when the reader leaves, and a failure is the last line. */
export function streamLines(hub: Hub, lines: AsyncGenerator<object>): Response {
  const encoder = new TextEncoder();
  const next = async (): Promise<object | undefined> => {
    try {
      return (await lines.next()).value;
    } catch (thrown) {
      const { status, message } = problemOf(thrown);
      if (status === 500) hub.report(callbackFailed('A search', thrown));
      return { error: { message } };
    }
  };
  const body = new ReadableStream({
    async pull(controller) {
      const line = await next();
      if (line) controller.enqueue(encoder.encode(`${JSON.stringify(line)}\n`));
      else controller.close();
    },
    cancel: async () => void (await lines.return(undefined)),
  });
  const headers = {
    'Content-Type': 'application/x-ndjson',
    'Cache-Control': 'no-transform',
    'X-Accel-Buffering': 'no',
  };
  return new Response(body, { headers });
}

/** Takes one value from each source in turn, so that a long search of one queue holds up no other. */
export async function* inTurns<Value>(sources: readonly AsyncGenerator<Value>[]): AsyncGenerator<Value> {
  for (const open = new Set(sources); open.size > 0; ) {
    for (const source of open) {
      const next = await source.next();
      if (next.done) open.delete(source);
      else yield next.value;
    }
  }
}
