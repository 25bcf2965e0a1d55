import { chmodSync, chownSync, existsSync, mkdirSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { FileQueue } from '../../drivers/file/index.js';
import { createQueue } from '../../src/index.js';
import { newId } from '../../src/values/id.js';
import { stage, until } from '../support/processes.js';
import { tempPaths } from '../support/temp.js';
import { compact, fileIn, namesIn, openQueue, openStore } from './support.js';

const NOBODY = 65_534;
const newPath = tempPaths();
const modeOf = (path) => statSync(path).mode & 0o777;
const modesIn = (path) => namesIn(path).map((name) => modeOf(fileIn(path, name)));
const isRoot = process.geteuid() === 0;

function useUmask(mask) {
  const before = process.umask(mask);
  onTestFinished(() => void process.umask(before));
}

test.each([
  [{}, 0o000, 0o600, 0o700],
  [{ fileMode: 0o660, dirMode: 0o770 }, 0o077, 0o660, 0o770],
  [{ fileMode: ' 0640 ', dirMode: '0O750' }, 0o022, 0o640, 0o750],
])(
  'with %j, files, sockets and folders get their modes whatever the umask',
  async (modes, mask, fileMode, dirMode) => {
    useUmask(mask);
    const parent = newPath('parent');
    const path = join(parent, 'jobs');
    await (await openStore(path, modes)).presence.hold(newId());
    expect(modesIn(path)).toEqual([fileMode, fileMode, fileMode]);
    await compact(path, modes);
    expect(modesIn(path)).toEqual([fileMode, fileMode, fileMode]);
    expect([parent, path, join(path, 'jobmap')].map(modeOf)).toEqual([dirMode, dirMode, dirMode]);
  },
);

test("a passing process leaves the folder's mode, and the files' mode and owner, as they were", async () => {
  const path = newPath('jobs');
  mkdirSync(path);
  chmodSync(path, 0o755);
  await openStore(path, { fileMode: 0o660 });
  const owner = isRoot ? NOBODY : process.geteuid();
  for (const name of namesIn(path)) chownSync(fileIn(path, name), owner, -1);
  await compact(path);
  expect([modeOf(path), ...modesIn(path)]).toEqual([0o755, 0o660, 0o660]);
  expect(namesIn(path).map((name) => statSync(fileIn(path, name)).uid)).toEqual([owner, owner]);
});

test.each([
  [{ path: 'x', fileMode: 660 }, '"fileMode" must be octal'],
  [{ path: 'x', fileMode: 0o400 }, 'at least 0o600'],
  [{ path: 'x', fileMode: 'rw' }, '"fileMode"'],
  [{ path: 'x', dirMode: 0o660 }, 'at least 0o700'],
  [{ path: 'x', durability: 'none' }, '"durability"'],
  [{ path: ' ' }, 'the path of a folder'],
  [{ url: 'file:' }, 'names no path'],
  [{ url: undefined }, 'environment variable'],
  [{ url: 'file:a', path: 'b' }, 'exactly one'],
  [{}, 'exactly one'],
])('%j is refused at once', (options, message) => {
  expect(() => new FileQueue(options)).toThrow(message);
});

test('other back ends refuse the modes', () => {
  expect(() => createQueue({ url: 'sqlite:x.db', fileMode: 0o600 })).toThrow('cannot honour "fileMode"');
});

test('a path, a URL as typed and a standard file URL name the same folder', async () => {
  const path = newPath('my jobs é');
  const id = await openQueue({ path }).addJob('job');
  for (const url of [` FILE:${path} `, pathToFileURL(path).href])
    expect(await openQueue({ url }).status(id)).toBe('waiting');
});

test('namespaces in one folder share nothing, not even a compaction', async () => {
  const path = newPath('jobs');
  const [first, second] = ['One', 'two'].map((namespace) => openQueue({ path, namespace }));
  const id = await first.addJob('job');
  await compact(path);
  expect([await first.status(id), await second.getJob(id)]).toEqual(['waiting', null]);
  expect(readdirSync(path).sort()).toEqual(['jobmap', 'one', 'two']);
});

test('a path that cannot be a folder is refused, with its name and a remedy', async () => {
  const file = newPath('file');
  writeFileSync(file, 'mine');
  for (const path of [file, join(file, 'below'), newPath('x'.repeat(300)), newPath('a\0b')]) {
    const error = await openQueue({ path })
      .ready()
      .catch((error) => error);
    expect(error.code).toBe('STORE_REFUSED');
    expect(error.message).toContain(path);
    expect(error.message).toContain('names a folder');
  }
});

test('an unwritable folder is refused until it is writable', async () => {
  const path = newPath('jobs');
  mkdirSync(path, { mode: 0o500 });
  const queue = openQueue({ path });
  // Loads the store's code, which the next user may not be able to read.
  await openStore(newPath('jobs'));
  if (isRoot) process.seteuid(NOBODY);
  const error = await queue.addJob('job').catch((error) => error);
  if (isRoot) process.seteuid(0);
  expect(error).toMatchObject({ code: 'STORE_REFUSED', message: expect.stringContaining('may write') });
  chmodSync(path, 0o700);
  expect(await queue.status(await queue.addJob('job'))).toBe('waiting');
});

test('in a folder too deep for a socket address, a live worker keeps its job and a killed one loses it', async (context) => {
  const path = join(newPath('jobs'), 'é'.repeat(100), 'd'.repeat(200));
  const { queue, open, start } = stage(context, {
    url: `file:${path}`,
    namespace: 'jobmap',
    heartbeat: '100ms',
  });
  const id = await queue.addJob('block', { payload: { ms: 60_000 }, ttr: '2h' });
  const blocked = start();
  await until(() => blocked.said('start').length === 1);
  const [socket] = namesIn(path).filter((name) => name.endsWith('.worker'));
  const [workerId] = socket.split('.');
  const { presence } = await openStore(path);
  for (let probes = 0; probes < 600; probes++) expect(await presence.isGone(workerId, 'socket')).toBe(false);
  await blocked.kill();
  void open()
    .setHandler('block', () => 'rescued')
    .run();
  expect(await queue.waitFor(id, { timeout: '30s' })).toBe('rescued');
  await presence.release(workerId);
  expect(existsSync(fileIn(path, socket))).toBe(false);
});
