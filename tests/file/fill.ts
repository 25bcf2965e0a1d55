// A process that adds jobs until it is refused, and prints the accepted ids and the error.
import { FileQueue } from '../../drivers/file/index.js';

const queue = new FileQueue({ path: process.argv[2], durability: 'process-crash' });
const ids = [];
try {
  for (;;) ids.push(await queue.addJob('job', { payload: 'x'.repeat(50_000) }));
} catch ({ code, message }) {
  const [{ waiting }, { problems }] = [await queue.stats(), await queue.health()];
  console.log(JSON.stringify({ ids, code, message, waiting, problems }));
}
await queue.close();
