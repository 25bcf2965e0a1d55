// A worker on the file that its argument names. It kills itself once it has stored the copy of a retry.
import { DbQueue } from '../../drivers/db/index.js';
import { leastAdapter } from './adapters.js';

const adapter = { ...leastAdapter(process.argv[2]), completeJob: () => process.kill(process.pid, 'SIGKILL') };
await new DbQueue({ adapter }).setHandler('job', () => Promise.reject(new Error('no'))).drain();
