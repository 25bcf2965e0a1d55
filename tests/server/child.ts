// A server in a process of its own. The argument is its options, as JSON.
import { serve } from '../../src/server/index.js';

const server = await serve(JSON.parse(process.argv[2]));
process.once('SIGTERM', () => void server.close());
