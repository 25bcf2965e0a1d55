import { nextTurn } from '../values/timers.js';
import type { Link } from './link.js';
import { cursorOf, type JobScan, type StoredJob } from './store.js';

/** Reads a scan to its end, a page at a time, and lets other work run between pages. */
export async function* pagesOf(link: Link, scan: JobScan): AsyncGenerator<StoredJob[]> {
  for (let { after } = scan; ; await nextTurn()) {
    const page = await link.call((store) => store.scanJobs({ ...scan, after }));
    const last = page.at(-1);
    if (!last) return;
    yield page;
    if (page.length < scan.limit) return;
    after = cursorOf(last);
  }
}
