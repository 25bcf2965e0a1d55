import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { range, until } from '../../src/conformance/harness.js';
import { newJob, write } from '../../src/conformance/store-calls.js';
import { bundled } from '../support/bundled.js';
import { tempPaths } from '../support/temp.js';
import { namesIn, openStore, waste } from './support.js';

const CHURN = bundled(new URL('churn.ts', import.meta.url));
const ROUNDS = Number(process.env.JOBMAP_KILL_ROUNDS ?? 6);
const newPath = tempPaths();

function startChurn(path, durability, said) {
  const child = spawn(process.execPath, [CHURN, path, durability], {
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const lines = createInterface({ input: child.stdout });
  lines.on('line', (line) => said[line.split(' ')[0]].push(line.split(' ')[1]));
  const closed = once(child, 'close');
  const kill = async (signal = 'SIGKILL') => {
    child.kill(signal);
    return (await closed)[1];
  };
  onTestFinished(() => kill());
  return { started: once(lines, 'line'), kill };
}

const draftsIn = (path) => namesIn(path).filter((name) => name.endsWith('.draft'));

async function expectWhole(path, { added, claimed }) {
  const store = await openStore(path);
  const [left, right] = [await store.countJobs('left'), await store.countJobs('right')];
  expect(left.waiting + left.reserved).toBe(right.waiting);
  expect(await store.getJobs(added, 0)).toHaveLength(added.length);
  expect(new Set(claimed).size).toBe(claimed.length);
  expect((await store.getJobs(claimed, 0)).map(({ status }) => status)).toEqual(
    claimed.map(() => 'reserved'),
  );
  await store.close();
}

test('kill -9 at seeded instants, half of them in a compaction, loses and tears no commit', {
  timeout: ROUNDS * 30_000,
}, async () => {
  const path = newPath('jobs');
  const said = { added: [], claimed: [] };
  for (const [round, waitsMs] of fc
    .sample(fc.tuple(fc.nat(150), fc.nat(30)), { seed: 9, numRuns: ROUNDS })
    .entries()) {
    const children = ['power-loss', 'process-crash'].map((durability) => startChurn(path, durability, said));
    await Promise.all(children.map(({ started }) => started));
    await sleep(waitsMs[0]);
    if (round % 2 === 0) {
      const old = draftsIn(path);
      await until(() => draftsIn(path).some((name) => !old.includes(name)));
    }
    const first = children[(round >> 1) % 2].kill();
    if (round % 2 === 1) await sleep(waitsMs[1]);
    expect(await Promise.all([first, ...children.map(({ kill }) => kill())])).toEqual(
      range(3).map(() => 'SIGKILL'),
    );
    await expectWhole(path, said);
  }
  const store = await openStore(path);
  await until(async () => {
    await waste(store);
    return namesIn(path).length === 2;
  });
  await expectWhole(path, said);
});

test('a process frozen in a compaction holds up nobody, and then carries on', async () => {
  const path = newPath('jobs');
  const said = { added: [], claimed: [] };
  const child = startChurn(path, 'process-crash', said);
  await child.started;
  await until(() => draftsIn(path).length > 0);
  void child.kill('SIGSTOP');
  const store = await openStore(path);
  const [oldest] = namesIn(path).slice(-1);
  await until(async () => {
    await waste(store);
    return Number.parseInt(namesIn(path)[0], 10) > Number.parseInt(oldest, 10) + 1;
  });
  const job = newJob();
  await write(store, job);
  const count = said.added.push(job.id);
  void child.kill('SIGCONT');
  await until(() => said.added.length > count + 10);
  expect(await child.kill()).toBe('SIGKILL');
  await expectWhole(path, said);
});
