// What each runtime runs: a producer and a worker on a job server, and the receiving end of push delivery.
import { createFetchHandler, HttpQueue } from '../../../drivers/http/index.js';

// At the top of the module, where workerd allows no randomness, timer or request.
const queue = new HttpQueue({ url: SERVER_URL, token: 'token', name: RUNTIME });
queue.setHandler('double', ({ payload }) => payload * 2n);

export const receive = createFetchHandler(queue, { secret: 'a secret of some length' });

export async function work() {
  const ids = await Promise.all([1n, 2n, 3n].map((payload) => queue.addJob('double', { payload })));
  await queue.drain({ concurrency: 2 });
  return (await Promise.all(ids.map((id) => queue.waitFor(id)))).join();
}
