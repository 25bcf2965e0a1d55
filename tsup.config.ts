import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { defineConfig, type Options } from 'tsup';
import { PAGE_MODULE, pageModule } from './scripts/dashboard-page.js';

/** The source of each entry point: `jobmap/NAME` is `drivers/NAME` or `src/NAME`. */
const isInSrc = (path: string): boolean =>
  /^\.($|\/(store|conformance|isolate|plugins|server|testing))/.test(path);
const { exports } = JSON.parse(readFileSync('package.json', 'utf8')) as { exports: Record<string, unknown> };
const entry = Object.fromEntries(
  Object.keys(exports)
    .filter((path) => path !== './package.json')
    .map((path) => [
      path === '.' ? 'index' : path.slice(2),
      `${isInSrc(path) ? 'src' : 'drivers'}/${path}/index.ts`,
    ]),
);

/** The types' bundler compiles the whole source anew for each folder that has an entry point, so it gets them in one. */
const typeEntry = Object.fromEntries(
  Object.entries(entry).map(([name, source]) => {
    const stub = `.scratch/entries/${name.replace('/', '-')}.ts`;
    mkdirSync('.scratch/entries', { recursive: true });
    writeFileSync(stub, `export * from '../../${source.replace(/ts$/, 'js')}';\n`);
    return [name, stub];
  }),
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

/** Makes a module of a file's text. It is packed, which also keeps every later step from reading it as code. */
const rawText: NonNullable<Options['esbuildPlugins']>[number] = {
  name: 'raw-text',
  setup(build) {
    build.onResolve({ filter: /\?raw$/ }, ({ path }) => ({ path, namespace: 'raw' }));
    build.onLoad({ filter: /./, namespace: 'raw' }, ({ path }) => {
      const packed = gzipSync(readFileSync(`node_modules/${path.replace('?raw', '')}`)).toString('base64');
      const text = `gunzipSync(Buffer.from('${packed}', 'base64')).toString()`;
      return { contents: `import { gunzipSync } from 'node:zlib'; export default ${text};` };
    });
  },
};

const dashboardPage: typeof rawText = {
  name: 'dashboard-page',
  setup(build) {
    build.onResolve({ filter: new RegExp(`^${PAGE_MODULE}$`) }, ({ path }) => ({ path, namespace: 'page' }));
    build.onLoad({ filter: /./, namespace: 'page' }, async () => ({ contents: await pageModule() }));
  },
};

export default defineConfig({
  entry: { ...entry, cli: 'src/cli/bin.ts' },
  format: ['esm', 'cjs'],
  target: 'node20',
  dts: { entry: typeEntry },
  clean: true,
  // Without it, each CommonJS entry point would have its own copy of the error classes.
  splitting: true,
  // Rollup then writes the CommonJS.
  treeshake: true,
  removeNodeProtocol: false,
  skipNodeModulesBundle: true,
  // It is an ES module only, which Jest cannot require.
  noExternal: [PAGE_MODULE, 'devalue', /\?raw$/],
  esbuildPlugins: [rawText, dashboardPage],
  // The command is only an ES module.
  esbuildOptions(options, { format }) {
    if (format === 'cjs') options.entryPoints = entry;
  },
  plugins: [requireOnly, devalueLicence],
});
