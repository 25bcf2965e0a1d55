import { defineConfig } from 'vitest/config';
import { PAGE_MODULE, pageModule } from './scripts/dashboard-page.js';

export default defineConfig({
  plugins: [
    {
      name: 'dashboard-page',
      resolveId: (id) => (id === PAGE_MODULE ? `\0${id}` : undefined),
      load: (id) => (id === `\0${PAGE_MODULE}` ? pageModule() : undefined),
    },
  ],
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
