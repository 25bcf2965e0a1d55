import { MemoryStore } from '../../drivers/memory/memory-store.js';

/** A memory back end whose connections to one namespace share a store, each through `wrap`. */
export function sharedMemory(wrap = (store) => store) {
  const stores = new Map();
  return {
    name: 'memory',
    options: [],
    prepare: () => async (namespace) => {
      if (!stores.has(namespace)) stores.set(namespace, new MemoryStore());
      return wrap(stores.get(namespace));
    },
  };
}
