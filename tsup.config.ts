import { readFileSync } from 'node:fs';
import { defineConfig } from 'tsup';

/** The source of each entry point: `jobmap/NAME` is `drivers/NAME` or `src/NAME`. */
const isInSrc = (path: string): boolean => /^\.($|\/(store|conformance|plugins))/.test(path);
const { exports } = JSON.parse(readFileSync('package.json', 'utf8')) as { exports: Record<string, unknown> };
const entry = Object.fromEntries(
  Object.keys(exports)
    .filter((path) => path !== './package.json')
    .map((path) => [
      path === '.' ? 'index' : path.slice(2),
      `${isInSrc(path) ? 'src' : 'drivers'}/${path}/index.ts`,
    ]),
);

export default defineConfig({
  entry,
  format: ['esm', 'cjs'],
  target: 'node20',
  dts: true,
  clean: true,
  // Without it, each CommonJS entry point would have its own copy of the error classes.
  splitting: true,
  // Rollup then writes the CommonJS, and keeps `import()` inside its `try`, where bundlers take it as optional.
  treeshake: true,
  removeNodeProtocol: false,
  skipNodeModulesBundle: true,
});
