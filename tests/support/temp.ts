import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll } from 'vitest';

/** Call at the top of a test file. Gives new paths in a folder that is removed after the file's tests. */
export function tempPaths() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'jobmap-')));
  let count = 0;
  afterAll(() => rmSync(folder, { recursive: true, force: true }));
  return (name = 'jobs.db') => join(folder, `${++count}-${name}`);
}
