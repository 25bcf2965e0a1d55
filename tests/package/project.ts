import { execFile } from 'node:child_process';
import { cpSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { ROOT } from '../types/compile.js';

const run = promisify(execFile);

export const manifest = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));

/** Every entry point, as users import it. */
export const ENTRY_POINTS = Object.keys(manifest.exports)
  .filter((path) => path !== './package.json')
  .map((path) => `jobmap${path.slice(1)}`);

/** Packs the built package into the folder, unpacks it there as `package`, and gives the tarball's path. */
export async function pack(folder) {
  mkdirSync(folder);
  const flags = ['--offline', '--no-update-notifier', '--ignore-scripts', '--pack-destination', folder];
  await run('npm', ['pack', ...flags], { cwd: ROOT });
  const tarball = join(folder, readdirSync(folder)[0]);
  await run('tar', ['-xzf', tarball], { cwd: folder });
  return tarball;
}

/** Makes the packages resolvable from the folder. Links spare a download, and the compiling of SQLite. */
export function link(folder, names) {
  mkdirSync(folder, { recursive: true });
  for (const name of names) {
    const path = join(folder, 'node_modules', name);
    mkdirSync(dirname(path), { recursive: true });
    symlinkSync(join(ROOT, 'node_modules', name), path, 'junction');
  }
  return folder;
}

/** Makes a project that has the packed package, its required dependencies, these others and nothing else. */
export function install(folder, tarball, others) {
  cpSync(join(dirname(tarball), 'package'), join(folder, 'node_modules/jobmap'), { recursive: true });
  return link(folder, [...Object.keys(manifest.dependencies), ...others]);
}

/** Runs Node in the folder, with none of this process's settings, and expects it to exit by itself. */
export async function node(folder, args, { env, signal } = {}) {
  const options = { cwd: folder, env: { HOME: folder, ...env }, signal, timeout: 50_000 };
  return (await run(process.execPath, args, options)).stdout.trim();
}

/** Writes a script into the folder, and gives what it prints. */
export function runScript(folder, name, text, options) {
  writeFileSync(join(folder, name), text);
  return node(folder, [name], options);
}
