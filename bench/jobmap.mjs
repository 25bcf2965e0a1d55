import { chain, createQueue, group } from 'jobmap';

const jobOf = (payload) => ({ name: 'job', payload });

/** Leaves jobs that their groups' rate holds back, or schedules that are not due. */
async function clutter(queue, { groups, jobs = 0, schedules = 0 }) {
  const many = (count, make) => Array.from({ length: count }, (_, index) => make(index));
  await Promise.all(
    many(schedules, (index) => queue.schedules.set(`s${index}`, { every: '1d', name: 'idle' })),
  );
  if (jobs === 0) return;
  await queue.limits.set({ eachGroup: true, rate: { max: 1, per: '1d' } });
  await queue.addJobs(many(groups, (index) => ({ name: 'idle', group: `g${index}` })));
  await queue.addJobs(many(jobs, (index) => ({ name: 'idle', group: `g${index % groups}` })));
  await queue.setHandler('idle', () => {}).drain();
}

/** jobmap as a contender, through the built package's public API. */
export function jobmap(name, options = {}) {
  return {
    name,
    async open({ url, namespace }) {
      const queue = createQueue({ url, namespace, ...options });
      await queue.ready();
      return {
        add: (payload) => queue.addJob('job', { payload }),
        addBulk: (payloads, { delayMs, group }) =>
          queue.addJobs(
            payloads.map((payload) =>
              delayMs || group
                ? { name: 'job', payload, group, delay: delayMs && { ms: delayMs } }
                : jobOf(payload),
            ),
          ),
        addUnique: (payload, unique) => queue.addJob('job', { payload, unique }),
        limitGroups: (concurrency) => queue.limits.set({ eachGroup: true, concurrency }),
        addGrouped: (jobs) =>
          queue.addJobs(jobs.map(([group, payload]) => ({ name: 'job', payload, group }))),
        addFanIn: (payloads, last) => queue.workflows.start(chain(group(payloads.map(jobOf)), jobOf(last))),
        addChain: (payloads) => queue.workflows.start(chain(payloads.map(jobOf))),
        clutter: (shape) => clutter(queue, shape),
        async work(concurrency, handle) {
          void queue.setHandler('job', ({ payload }) => handle(payload)).run({ concurrency });
          return { stop: () => queue.stop() };
        },
        close: () => queue.close(),
      };
    },
  };
}
