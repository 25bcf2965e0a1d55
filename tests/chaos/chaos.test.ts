import { mkdirSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { HOW_TO_INSTALL, redisServer } from '../support/redis.js';
import { describeWith } from '../support/servers.js';
import { tempPaths } from '../support/temp.js';
import { runCampaign } from './campaign.js';
import { check } from './checker.js';
import { STORES } from './stores.js';

const newPath = tempPaths();
const LONG = { timeout: 180_000 };

async function campaignOn(name, settings) {
  const [store, folder] = [await STORES[name](), newPath('logs')];
  onTestFinished(store.stop);
  mkdirSync(folder);
  await runCampaign(store, folder, { seed: 1, jobs: 2000, perSecond: 600, ...settings });
  return check(folder);
}

describeWith(redisServer, HOW_TO_INSTALL, 'a short campaign', () => {
  test('on Redis breaks no promise', LONG, async () => {
    const only = ['kill', 'terminate', 'short freeze', 'cut', 'lost answer', 'script flush', 'restart'];
    const { violations, jobs, workflows } = await campaignOn('redis', { faults: 8, only });
    expect([violations, jobs > 1500, workflows > 0]).toEqual([[], true, true]);
  });
});
