import { jobmap } from '../jobmap.mjs';

// Only the runner starts servers. The processes that measure cannot load TypeScript.
const support = process.send ? undefined : await import('../../tests/support/mysql.ts');

export const missing = support && !support.MYSQL && support.INSTALL_MYSQL;

export const contenders = [
  jobmap('jobmap, done jobs removed', { retention: { done: false } }),
  jobmap('jobmap, all defaults'),
].map((contender) => ({ ...contender, drainCount: 100_000 }));

/** The server has its default settings, so every commit is synced. */
export async function start() {
  const server = await support.startMysql({});
  return {
    stop: server.stop,
    async fresh() {
      await server.sql('DROP DATABASE app; CREATE DATABASE app');
      return { url: server.url };
    },
  };
}
