import { type QueueError, TimeoutError } from '../errors.js';
import type { Engine } from '../store/engine.js';
import type { StoredRecord } from '../store/store.js';
import { nextTurn, sleep } from '../values/timers.js';
import { RUN_KIND } from './run-records.js';

const MAX_POLL_MS = 200;
/** Polls are at multiples of this, so that those of many waits fall together. */
const GRID_MS = 10;

/** Waits for runs to end. The polls of one moment share a read. */
export class RunWatch {
  #batch: { readonly ids: string[]; readonly records: Promise<Map<string, StoredRecord>> } | undefined;

  /** Gives the record of the run once it has ended, or nothing if there is no such run. It outlasts an outage. */
  async ended(
    connect: () => Promise<Engine>,
    id: string,
    timeoutMs: number,
    signal: AbortSignal | undefined,
  ): Promise<StoredRecord | undefined> {
    const startedAt = performance.now();
    for (;;) {
      signal?.throwIfAborted();
      const engine = await connect();
      try {
        const record = await this.#read(engine, id);
        if (!record || record.at > 0) return record;
      } catch (error) {
        if (!(error as QueueError).retryable) throw error;
        engine.host.report(error as QueueError);
      }
      const now = performance.now();
      const leftMs = startedAt + timeoutMs - now;
      if (leftMs <= 0)
        throw new TimeoutError(
          'WAIT_TIMEOUT',
          `Workflow ${id} did not end within ${timeoutMs} ms. It goes on.`,
        );
      const pollAt = Math.ceil((now + Math.min(MAX_POLL_MS, (now - startedAt) / 8)) / GRID_MS) * GRID_MS;
      await sleep(Math.min(leftMs, pollAt - now), signal);
    }
  }

  async #read({ link }: Engine, id: string): Promise<StoredRecord | undefined> {
    const ids: string[] = [];
    this.#batch ??= {
      ids,
      records: nextTurn().then(() => {
        this.#batch = undefined;
        return link.getRecords(RUN_KIND, ids);
      }),
    };
    this.#batch.ids.push(id);
    return (await this.#batch.records).get(id);
  }
}
