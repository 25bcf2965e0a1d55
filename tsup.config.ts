import { readFileSync } from 'node:fs';
import { defineConfig, type Options } from 'tsup';

/** The source of each entry point: `jobmap/NAME` is `drivers/NAME` or `src/NAME`. */
const isInSrc = (path: string): boolean => /^\.($|\/(store|conformance|plugins|testing))/.test(path);
const { exports } = JSON.parse(readFileSync('package.json', 'utf8')) as { exports: Record<string, unknown> };
const entry = Object.fromEntries(
  Object.keys(exports)
    .filter((path) => path !== './package.json')
    .map((path) => [
      path === '.' ? 'index' : path.slice(2),
      `${isInSrc(path) ? 'src' : 'drivers'}/${path}/index.ts`,
    ]),
);

type Plugin = NonNullable<Options['plugins']>[number];

/** Jest refuses `import()` in CommonJS. The `require` stays inside its `try`, where bundlers take it as optional. */
const requireOnly: Plugin = {
  name: 'require-only',
  renderChunk(code) {
    if (this.format !== 'cjs') return;
    const load = 'Promise.resolve(((loaded) => ({ ...loaded, default: loaded }))(require($1)))';
    return { code: code.replace(/\bimport\(("[^"]+")\)/g, load) };
  },
};

const devalueLicence: Plugin = {
  name: 'devalue-licence',
  renderChunk(code) {
    if (!code.includes('node_modules/devalue/')) return;
    return {
      code: `/*! Includes devalue.\n${readFileSync('node_modules/devalue/LICENSE', 'utf8')}*/\n${code}`,
    };
  },
};

export default defineConfig({
  entry,
  format: ['esm', 'cjs'],
  target: 'node20',
  dts: true,
  clean: true,
  // Without it, each CommonJS entry point would have its own copy of the error classes.
  splitting: true,
  // Rollup then writes the CommonJS.
  treeshake: true,
  removeNodeProtocol: false,
  skipNodeModulesBundle: true,
  // It is an ES module only, which Jest cannot require.
  noExternal: ['devalue'],
  plugins: [requireOnly, devalueLicence],
});
