import { OptionError } from '../errors.js';
import type { UntypedJobs } from '../queue/job-map.js';
import type { Plugin } from '../queue/plugins.js';
import type { Queue } from '../queue/queue.js';

/** What a plugin has set up on its queue. */
export interface Installed<Api> {
  readonly api: Api;
  readonly start?: (() => Promise<void>) | undefined;
  readonly stop?: () => Promise<void> | void;
}

/** A plugin whose hooks concern its queue. Hooks are not told which queue calls them, so a second is refused. */
export function servingOneQueue<Api>(
  name: string,
  install: (queue: Queue<UntypedJobs>) => Installed<Api>,
): Plugin<Api> {
  let installed: Installed<Api> | undefined;
  return {
    name,
    setup(queue) {
      if (installed)
        throw new OptionError(`This ${name} plugin is in use by another queue object. Make one for each.`);
      installed = install(queue);
      return installed.api;
    },
    start: () => installed?.start?.(),
    stop: () => installed?.stop?.(),
  };
}
