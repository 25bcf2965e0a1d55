import { fork } from 'node:child_process';
import { once } from 'node:events';

const TIME_LIMIT_MS = 300_000;

/** Runs `measure.mjs` on a task. With PROFILE=FOLDER in the environment, it leaves a CPU profile there. */
export function startTask(task) {
  const execArgv = process.env.PROFILE ? ['--cpu-prof', `--cpu-prof-dir=${process.env.PROFILE}`] : [];
  const child = fork(new URL('measure.mjs', import.meta.url), [JSON.stringify(task)], {
    execArgv,
    timeout: TIME_LIMIT_MS,
  });
  const result = new Promise((resolve, reject) => {
    let last;
    child.on('message', (message) => {
      last = message;
    });
    child.on('close', (code) => {
      if (code === 0) resolve(last.result);
      else reject(new Error(`${task.contender} failed at ${task.workload}.`));
    });
  });
  return { child, result, next: async () => (await once(child, 'message'))[0] };
}
