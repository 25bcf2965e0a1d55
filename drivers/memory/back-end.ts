import { OptionError } from '../../src/errors.js';
import type { BackEnd } from '../../src/store/back-end.js';
import { checkUrl } from '../../src/values/url.js';

/** Each queue object has a store of its own. */
export const memory: BackEnd<{ url?: string | undefined }> = {
  name: 'memory',
  options: ['url'],
  prepare(options) {
    if ('url' in options && !/^memory:(\/\/)?$/.test(checkUrl(options.url, ['memory']))) {
      throw new OptionError(
        `Nothing may follow 'memory:' in "url": each memory queue has a store of its own.`,
      );
    }
    return async () => new (await import('./memory-store.js')).MemoryStore();
  },
};
