import { createQueue } from '../../src/index.js';

const queue = createQueue({ url: process.argv[2], name: 'mail', heartbeat: '100ms' });
queue.setHandler('hang', () => new Promise(() => {}));
await queue.run();
