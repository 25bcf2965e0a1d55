import type { RetentionOption } from '../../queue/store-options.js';
import { serve as startServer } from '../../server/index.js';
import type { Duration } from '../../values/duration.js';
import { queueOptions, requireStoreUrl, urlOf } from '../connect.js';
import { type Flags, given, refuse } from '../flags.js';
import { answer } from '../output.js';
import { onStopSignal } from '../signals.js';

interface ServeFlags extends Flags {
  port?: number;
  host?: string;
  hosts?: string[];
  basePath?: string;
  token?: string;
  readToken?: string;
  keep?: string;
}

export async function serve(flags: ServeFlags): Promise<void> {
  refuse(flags, ['module', 'queue'], 'with serve, which serves the whole namespace of a --url');
  requireStoreUrl(urlOf(flags));
  const kept = retentionOf(flags.keep);
  const server = await startServer({
    ...queueOptions(flags, 'fills'),
    ...given(flags, ['port', 'host', 'hosts', 'basePath']),
    retention: { done: kept, cancelled: kept },
    token: flags.token ?? process.env.JOBMAP_TOKEN,
    readToken: flags.readToken ?? process.env.JOBMAP_READ_TOKEN,
  });
  await new Promise<void>((resolve, reject) => {
    onStopSignal((isUrgent) => (isUrgent ? resolve() : server.close().then(resolve, reject)));
    answer(flags, { url: server.url }, () => `Listening on ${server.url}`);
  });
}

function retentionOf(keep: string | undefined): RetentionOption | undefined {
  if (keep === undefined) return undefined;
  return keep.trim().toLowerCase() === 'forever' || { age: keep as Duration };
}
