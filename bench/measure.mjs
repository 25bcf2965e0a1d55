// One measurement, or one part of one, in its own process. The argument is JSON, and the result a message.
import { once } from 'node:events';
import { FEATURES } from './feature-workloads.mjs';
import { startTask } from './task.mjs';
import { FURTHER, fill, USUAL } from './workloads.mjs';

const task = JSON.parse(process.argv[2]);
const { contenders } = await import(`./back-ends/${task.backEnd}.mjs`);
const contender = contenders.find(({ name }) => name === task.contender);
const queue = await contender.open(task.place);
const told = () => once(process, 'message');

const roles = {
  measure() {
    const inAnotherProcess = (role, details) => startTask({ ...task, role, details });
    return { ...USUAL, ...FURTHER, ...FEATURES }[task.workload].measure({
      queue,
      contender,
      inAnotherProcess,
    });
  },

  fill: ({ count, ...shape }) => fill(queue, count, shape),

  async echo() {
    const worker = await queue.work(
      1,
      async () => void process.send({ startedAt: String(process.hrtime.bigint()) }),
    );
    process.send({});
    await told();
    await worker.stop();
  },

  async share({ concurrency }) {
    process.send({});
    await told();
    const indexes = [];
    let reported = 0;
    const reporting = setInterval(() => {
      process.send({ ran: indexes.length - reported });
      reported = indexes.length;
    }, 10);
    const stopped = told();
    const worker = await queue.work(concurrency, async ({ index }) => void indexes.push(index));
    await stopped;
    clearInterval(reporting);
    await worker.stop();
    return indexes;
  },
};

const result = (await roles[task.role](task.details)) ?? null;
await queue.close();
process.send({ result }, () => process.exit());
