import { execFile } from 'node:child_process';
import { statSync } from 'node:fs';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { describe, expect, test } from 'vitest';
import { eventOf } from '../support/sqs-lambda.js';
import { sqsScenes } from '../support/sqs-scene.js';
import { tempPaths } from '../support/temp.js';

const pathOf = (relative) => fileURLToPath(new URL(relative, import.meta.url));
/** Has `jobmap` mean the sources, so that these tests need no build and no install of the example. */
const TSCONFIG = pathOf('tsconfig.json');
const newScene = sqsScenes();
const newPath = tempPaths();

async function node(args, env = {}) {
  const options = { env: { ...process.env, TSX_TSCONFIG_PATH: TSCONFIG, ...env }, timeout: 110_000 };
  const { stdout } = await promisify(execFile)(process.execPath, args, options).catch((error) =>
    expect.fail(`${error.message}${error.stdout}`),
  );
  return stdout;
}

describe.concurrent('the example', { timeout: 120_000 }, () => {
  test.for([
    ['its default, SQLite', () => undefined],
    ['its DatabaseAdapter', () => `adapter:${newPath()}`],
    ['SQS', async (context) => (await newScene(context, { maxReceives: 10 })).url],
  ])('runs on %s, and its process ends', async ([, urlOf], context) => {
    const main = pathOf('../../example-queue-project/src/main.ts');
    const lines = (await node(['--import', 'tsx', main], { JOBMAP_URL: await urlOf(context) })).split('\n');
    expect(lines.filter((line) => line && !/^(added|at the end)/.test(line)).sort()).toEqual([
      '  mail to customer1@example.com: How was order 1?',
      '  mail to customer1@example.com: Receipt R-1000 for order 1',
      'dead letter charge-order: The card has expired.',
      'result of order 1: R-1000, 900 cents',
      'retrying send-email after attempt 1: 421 The mail server is busy.',
    ]);
  });

  test('passes its own tests', async () => {
    const file = pathOf('../../example-queue-project/src/handlers.test.ts');
    expect(await node(['--import', 'tsx', '--test-reporter=tap', file])).toMatch(/# pass 3\n# fail 0/);
  });

  test('has a saga that ships one order and undoes another', async () => {
    const output = await node(['--import', 'tsx', pathOf('../../example-queue-project/src/saga.ts')]);
    expect(output.split('\n').filter((line) => !line.includes(':ship failed'))).toEqual([
      'order to NL',
      '  shipped parcel 1, paid by R-1000',
      'order to AQ',
      '  refunded R-1001',
      '  back on the shelf: tea',
      '  reserve-stock compensated, charge compensated, declare-customs done, ship failed',
      '',
    ]);
  });

  test('has a Lambda consumer that bundles to under 100 kB, and leaves nothing pending', async (context) => {
    const scene = await newScene(context, { maxReceives: 10 });
    const outfile = newPath('lambda.mjs');
    const sdk = import.meta.resolve('@aws-sdk/client-sqs');
    await build({
      entryPoints: [pathOf('../../example-queue-project/src/lambda.ts')],
      tsconfig: TSCONFIG,
      alias: { '@aws-sdk/client-sqs': sdk },
      external: [sdk],
      bundle: true,
      minify: true,
      format: 'esm',
      platform: 'node',
      outfile,
    });
    expect(statSync(outfile).size).toBeLessThan(100_000);

    const order = (card) => ({ number: 1, email: 'a@example.com', card, lines: [], placedAt: new Date() });
    await scene
      .open()
      .addJobs(['valid', 'expired'].map((card) => ({ name: 'charge-order', payload: order(card) })));
    const script = `
      const { handler } = await import(${JSON.stringify(pathToFileURL(outfile))});
      const answer = await handler(JSON.parse(process.argv[1]), { getRemainingTimeInMillis: () => 900_000 });
      console.log(JSON.stringify({ answer, pending: process.getActiveResourcesInfo().filter((kind) => kind === 'Timeout') }));`;
    const event = JSON.stringify(eventOf(scene, await scene.receive()));
    const output = await node(['--input-type=module', '-e', script, event], { JOBMAP_URL: scene.url });
    expect(JSON.parse(output)).toEqual({ answer: { batchItemFailures: [] }, pending: [] });
    expect(await scene.open().stats()).toMatchObject({ waiting: 1, failed: 1 });
  });

  test('compiles, and what a back end cannot do does not', async () => {
    expect(await node([pathOf('check.mjs')])).toBe('');
  });
});
