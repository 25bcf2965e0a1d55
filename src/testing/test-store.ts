import { MemoryStore } from '../../drivers/memory/memory-store.js';
import { Tables } from '../../drivers/memory/tables.js';
import { freedAt } from '../limits/meter.js';
import { type Control, FOR_GOOD } from '../store/control.js';
import { noteKind } from '../store/notes.js';
import { CONTROL_KIND, type StoredJob } from '../store/store.js';

/** A memory store whose clock stands still, and which can be read without a promise. */
export class TestStore extends MemoryStore {
  time: number;

  constructor(time: number) {
    super();
    this.time = time;
  }

  clock(): number {
    return this.time;
  }

  /** Every job, in the order they were added. */
  jobs(): StoredJob[] {
    return this.tables.contents().jobs.toSorted((a, b) => a.seq - b.seq);
  }

  queues(): string[] {
    return this.tables.listQueues();
  }

  /** The next time at which a job or a timer of these queues falls due, or a pause or a rate lets jobs through again. */
  nextMoment(queues: readonly string[]): number {
    const at = this.time + 1;
    const moments = queues.flatMap((queue) => {
      const after = { hold: '', place: at, seq: 0, id: '' };
      const [job] = this.tables.scanJobs({
        queue,
        status: 'delayed',
        after,
        descending: false,
        limit: 1,
        payloadLimit: 0,
      });
      const [note] = this.tables.scanRecords({ kind: noteKind(queue), after: { at, key: '' }, limit: 1 });
      const [record] = this.tables.getRecords(CONTROL_KIND, [queue]);
      const { pausedUntil, limit, starts = [] }: Partial<Control> = JSON.parse(record?.value ?? '{}');
      const freed = starts.map((start) => limit?.rate && freedAt([start], limit.rate));
      return [job?.at, note?.at, pausedUntil, ...freed];
    });
    return Math.min(
      FOR_GOOD,
      ...moments.filter((moment): moment is number => moment !== undefined && moment >= at),
    );
  }

  clear(): void {
    this.tables = new Tables(this.tables.contents().lastSeq);
  }

  protected override readClock(): number {
    return this.time;
  }
}
