import { execFile } from 'node:child_process';
import { existsSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { createQueue } from '../../src/index.js';
import { push } from '../../src/plugins/push/index.js';
import { type RunningServer, serve } from '../../src/server/index.js';
import { describeWith } from '../support/servers.js';
import { tempPaths } from '../support/temp.js';

const FOLDER = fileURLToPath(new URL('runtimes/', import.meta.url));
const programOf = (name) => `${FOLDER}node_modules/.bin/${name}`;
const isInstalled = ['bun', 'deno', 'workerd'].every((name) => existsSync(programOf(name)));
const newPath = tempPaths();

describeWith(isInstalled, 'Install them with: npm ci --prefix tests/http/runtimes', 'other runtimes', () => {
  let server: RunningServer;
  beforeAll(async () => {
    server = await serve({ url: 'memory:', port: 0, token: 'token' });
  });
  afterAll(() => server.close());

  /** For a browser, so that any use of Node's own modules fails the build. */
  async function bundle(runtime, main) {
    const { outputFiles } = await build({
      stdin: { contents: `import { receive, work } from './app.ts'; ${main}`, resolveDir: FOLDER },
      define: { SERVER_URL: JSON.stringify(server.url), RUNTIME: JSON.stringify(runtime) },
      bundle: true,
      platform: 'browser',
      format: 'esm',
      target: 'es2022',
      write: false,
    });
    return outputFiles[0].text;
  }

  test.concurrent.for([
    ['bun', ['run', '--no-install']],
    ['deno', ['run', '--no-config', '--no-remote', '--allow-net=127.0.0.1']],
  ])('%s adds jobs, works on them and exits', async ([runtime, args]) => {
    const file = newPath('app.mjs');
    writeFileSync(file, await bundle(runtime, 'console.log(await work());'));
    const env = { ...process.env, DO_NOT_TRACK: '1', DENO_NO_UPDATE_CHECK: '1', DENO_DIR: newPath('deno') };
    const { stdout } = await promisify(execFile)(programOf(runtime), [...args, file], { env });
    expect(stdout.trim()).toBe('2,4,6');
  });

  test.concurrent('workerd does so in one request after another, and runs pushed jobs side by side', async (context) => {
    const { Miniflare } = createRequire(FOLDER)('miniflare');
    const main = `export default { fetch: async (request) => request.method === 'POST' ? receive(request) : new Response(await work()) };`;
    const script = await bundle('workerd', main);
    // Without `cf: false`, it would look up this machine's location.
    const worker = new Miniflare({
      script,
      modules: true,
      cf: false,
      host: '127.0.0.1',
      compatibilityDate: '2026-01-01',
    });
    context.onTestFinished(() => worker.dispose());
    const url = String(await worker.ready);
    for (const _ of [1, 2]) expect(await (await fetch(url)).text()).toBe('2,4,6');

    const plugins = [push({ url, secret: 'a secret of some length', jobs: ['double'] })];
    await using queue = createQueue({ url: 'memory:', plugins, defaults: { attempts: 1 } });
    const ids = await queue.addJobs([1n, 2n, 3n, 4n].map((payload) => ({ name: 'double', payload })));
    await queue.drain({ concurrency: 4 });
    expect(await Promise.all(ids.map((id) => queue.waitFor(id)))).toEqual([2n, 4n, 6n, 8n]);
  });
});
