import { createQueue } from 'jobmap';

/** jobmap as a contender, through the built package's public API. */
export function jobmap(name, options = {}) {
  return {
    name,
    async open({ url, namespace }) {
      const queue = createQueue({ url, namespace, ...options });
      await queue.ready();
      return {
        add: (payload) => queue.addJob('job', { payload }),
        addBulk: (payloads, { delayMs }) =>
          queue.addJobs(
            payloads.map((payload) =>
              delayMs ? { name: 'job', payload, delay: { ms: delayMs } } : { name: 'job', payload },
            ),
          ),
        async work(concurrency, handle) {
          void queue.setHandler('job', ({ payload }) => handle(payload)).run({ concurrency });
          return { stop: () => queue.stop() };
        },
        close: () => queue.close(),
      };
    },
  };
}
