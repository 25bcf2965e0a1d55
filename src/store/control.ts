import type { Engine } from './engine.js';
import { CONTROL_KIND } from './store.js';

/** What every claim on a queue must obey, with the version of its record (0 for none). */
export interface Control {
  readonly paused: boolean;
  readonly version: number;
}

export async function readControl({ link }: Engine, queue: string): Promise<Control> {
  const record = await link.getRecord(CONTROL_KIND, queue);
  if (!record) return { paused: false, version: 0 };
  return { paused: (JSON.parse(record.value) as Partial<Control>).paused === true, version: record.version };
}

export async function setPaused(engine: Engine, queue: string, paused: boolean): Promise<void> {
  for (;;) {
    const control = await readControl(engine, queue);
    if (control.paused === paused) return;
    const value = JSON.stringify({ paused });
    const landed = await engine.committer.commit({
      writes: [{ op: 'put', kind: CONTROL_KIND, key: queue, at: 0, value, version: control.version }],
      notify: [queue],
    });
    if (landed) return paused ? engine.recall() : undefined;
  }
}
