// Brings a checkout up to date, and does nothing if it is: node scripts/ensure.mjs [install] [build]
import { execSync } from 'node:child_process';
import { existsSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';

const run = (command) => execSync(command, { stdio: ['ignore', process.stderr, 'inherit'] });
const changedAt = (path) => (existsSync(path) ? statSync(path).mtimeMs : 0);
const filesIn = (folder) => readdirSync(folder, { recursive: true }).map((file) => join(folder, file));
const steps = process.argv.slice(2);

if (
  steps.includes('install') &&
  changedAt('node_modules/.package-lock.json') < changedAt('package-lock.json')
) {
  run('npm install --include=dev');
}
if (steps.includes('build')) {
  const sources = [
    'package.json',
    'tsup.config.ts',
    'scripts/dashboard-page.ts',
    ...filesIn('src'),
    ...filesIn('drivers'),
  ];
  // The types are written last.
  if (sources.some((source) => changedAt(source) > changedAt('dist/index.d.cts'))) run('npm run build');
}
