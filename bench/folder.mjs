import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** What `start` gives for a back end that needs only a folder. */
export async function startFolder(urlOf) {
  const folder = mkdtempSync(join(tmpdir(), 'jobmap-bench-'));
  const stop = async () => rmSync(folder, { recursive: true, force: true });
  return {
    stop,
    /** An empty place for one measurement. */
    async fresh() {
      await stop();
      mkdirSync(folder);
      return { url: urlOf(folder) };
    },
  };
}
