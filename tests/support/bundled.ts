import { randomUUID } from 'node:crypto';
import { renameSync } from 'node:fs';
import { basename } from 'node:path';
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';

const FOLDER = fileURLToPath(new URL('../../node_modules/.cache/jobmap-tests/', import.meta.url));
const built = new Set();

/** The path of a script, bundled once for each test file. Loading the sources was most of what a child process cost. */
export function bundled(url) {
  const source = fileURLToPath(url);
  const path = `${FOLDER}${basename(source, '.ts')}.mjs`;
  if (built.has(path)) return path;
  // Another test file may be starting the same script just now.
  const outfile = `${path}.${randomUUID()}`;
  buildSync({
    entryPoints: [source],
    outfile,
    bundle: true,
    packages: 'external',
    platform: 'node',
    format: 'esm',
    target: 'node20',
  });
  renameSync(outfile, path);
  built.add(path);
  return path;
}
