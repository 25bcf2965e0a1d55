import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['tests/**/*.test.ts'],
    // Styles that are imported as text would otherwise come out empty.
    css: { include: [/\?raw$/] },
    testTimeout: 60_000,
    hookTimeout: 120_000,
    // Most tests wait on child processes and servers, so more files than cores can run at once.
    maxWorkers: 4,
  },
});
