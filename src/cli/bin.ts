#!/usr/bin/env node
import { CommanderError } from 'commander';
import { EXIT, explain } from './exit.js';
import { createProgram } from './program.js';
import { warn } from './text.js';

async function main(): Promise<void> {
  // A reader such as `head` has seen enough. The command still does all its work.
  for (const stream of [process.stdout, process.stderr]) {
    stream.on('error', (error: NodeJS.ErrnoException) => {
      if (error.code !== 'EPIPE') throw error;
    });
  }
  try {
    await createProgram().parseAsync();
  } catch (error) {
    if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : EXIT.usage;
    else {
      const { message, exitCode } = explain(error);
      warn(`jobmap: ${message}`);
      process.exitCode = exitCode;
    }
  }
  // A user's module may hold connections of its own, which would keep the process alive.
  process.stdout.write('', () => process.stderr.write('', () => process.exit()));
}

void main();
