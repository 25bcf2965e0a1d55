import { onTestFinished, vi } from 'vitest';
import { MemoryStore } from '../../drivers/memory/memory-store.js';
import { StoreQueue } from '../../src/index.js';
import { floor } from '../../src/worker/floor.js';
import { deferred, nextTurn } from '../core/queues.js';

/**
 * One memory store, and queue objects on it that can die as a killed process does: from then on
 * none of their calls arrives or is answered, and their presence is gone. `turns()` says how many
 * turns of the event loop a call takes on its way, and again on the way back.
 */
export function mortalWorld(turns = () => 0) {
  const store = new MemoryStore();
  const over = deferred();
  // A job that must run alone would otherwise wait for the dead, who really share this process.
  vi.spyOn(floor, 'take').mockResolvedValue(true);
  const queues = [];
  onTestFinished(() => {
    over.resolve();
    return Promise.all(queues.map((queue) => queue.close({ grace: '0s' })));
  });

  /** `diesAt` counts the moments just before and just after each call. */
  function spawn({ diesAt = Infinity, ...options } = {}) {
    const life = {
      isDead: false,
      moments: 0,
      forEver: over.promise,
      kill() {
        life.isDead = true;
        void store.presence.release(life.queue.workerId);
      },
    };
    const moment = async () => {
      for (let left = turns(); left > 0; left--) await nextTurn();
      if (++life.moments === diesAt) life.kill();
      if (life.isDead) await over.promise;
    };
    const mortal =
      (owner, call) =>
      async (...args) => {
        await moment();
        const answer = await call.apply(owner, args);
        await moment();
        return answer;
      };
    const presence = { ...store.presence, hold: mortal(null, store.presence.hold) };
    const connection = new Proxy(store, {
      get(_, key) {
        if (key === 'presence') return presence;
        if (typeof store[key] !== 'function') return store[key];
        return key === 'watch' ? store.watch.bind(store) : mortal(store, store[key]);
      },
    });
    const backEnd = { name: 'memory', options: [], prepare: () => async () => connection };
    life.queue = new StoreQueue(backEnd, { heartbeat: '20ms', ...options });
    life.errors = [];
    life.queue.on('afterFail', () => {});
    life.queue.on('error', (error) => life.isDead || life.errors.push(error));
    queues.push(life.queue);
    return life;
  }

  return { spawn, records: (kind) => store.scanRecords({ kind, limit: 1000 }) };
}
