/// <reference path="./built.d.ts" />
import { createHash } from 'node:crypto';
import { script, styles } from 'jobmap-dashboard-page';

const ICON = `<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 24 24'><rect width='24' height='24' rx='6' fill='#4f46e5'/><path d='M6 7h12M6 12h8M6 17h4' stroke='#fff' stroke-width='2.4' stroke-linecap='round'/></svg>`;

/** One document with nothing to fetch, so it works under any path, with or without a final slash. */
const HTML = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>jobmap</title>
<link rel="icon" href="data:image/svg+xml,${encodeURIComponent(ICON)}">
<style>${styles}</style>
<body>
<noscript>The dashboard needs JavaScript.</noscript>
<script>${script}</script>
</body>
</html>`;

function hashOf(text: string): string {
  return `'sha256-${createHash('sha256').update(text).digest('base64')}'`;
}

/** Only this script and these styles apply, and with no trusted type, no text can become markup. */
const POLICY = [
  "default-src 'none'",
  `script-src ${hashOf(script)}`,
  `style-src ${hashOf(styles)}`,
  "connect-src 'self'",
  'img-src data:',
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
].join('; ');

export function respond(): Response {
  return new Response(HTML, {
    headers: {
      'Content-Type': 'text/html; charset=utf-8',
      'Content-Security-Policy': POLICY,
      'Cache-Control': 'no-store',
      'Referrer-Policy': 'same-origin',
    },
  });
}
