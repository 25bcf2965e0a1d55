import { spawn } from 'node:child_process';
import { hostname } from 'node:os';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { createQueue } from '../../src/index.js';
import { tempPaths } from '../support/temp.js';

const newPath = tempPaths();
const PATIENT = { timeout: 30_000 };

test('a worker in another process is listed with its job until it is killed', async () => {
  const url = `sqlite:${newPath()}`;
  await using queue = createQueue({ url });
  const id = await queue.addJob('hang', { queue: 'mail' });
  const script = fileURLToPath(new URL('holder.ts', import.meta.url));
  const child = spawn(process.execPath, ['--import', 'tsx', script, url], { stdio: 'inherit' });
  onTestFinished(() => void child.kill('SIGKILL'));
  const listed = () => expect.poll(() => queue.listWorkers(), PATIENT);

  await listed().toMatchObject([
    {
      host: hostname(),
      pid: child.pid,
      queues: ['mail'],
      isSilent: false,
      jobCount: 1,
      jobs: [{ id, name: 'hang', queue: 'mail' }],
    },
  ]);
  child.kill('SIGSTOP');
  await listed().toMatchObject([{ pid: child.pid, isSilent: true }]);
  child.kill('SIGKILL');
  await listed().toEqual([]);
});
