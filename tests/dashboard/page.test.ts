import { type Browser, chromium } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { chain } from '../../src/index.js';
import { describeWith, findProgram } from '../support/servers.js';
import { fail, scene } from './scene.js';

const CHROMIUM = findProgram(['chromium', 'chromium-browser', 'google-chrome']);
const MARKUP = '<img src=x onerror=alert(1)></script>"&#/?%';
const eventually = (read) => expect.poll(read, { timeout: 20_000 });

describeWith(CHROMIUM, 'Install it with: apt-get install chromium', 'the dashboard in Chromium', () => {
  let browser: Browser;
  beforeAll(async () => {
    browser = await chromium.launch({ executablePath: CHROMIUM, args: ['--disable-gpu', '--disable-quic'] });
  });
  afterAll(() => browser?.close());

  /** A page that fails its test if it throws, breaks its policy or opens an alert. */
  async function open(url, options = {}) {
    const page = await browser.newPage(options);
    const faults = [];
    page.on('pageerror', (error) => faults.push(error.message));
    page.on('dialog', (dialog) => faults.push(dialog.message()));
    page.on('console', (line) => /Content Security|Trusted/.test(line.text()) && faults.push(line.text()));
    onTestFinished(async () => {
      await page.close();
      expect(faults).toEqual([]);
    });
    await page.goto(url);
    const press = (name) => page.getByRole('button', { name, exact: true }).click();
    return { page, press, sees: (text) => page.getByText(text).filter({ visible: true }).first().waitFor() };
  }

  test('markup is text on every page, and none is wider than a phone', async () => {
    const { queue, url } = await scene(undefined, { name: MARKUP });
    const [failed] = await fail(queue, MARKUP, [MARKUP]);
    await queue.schedules.set(MARKUP, { name: MARKUP, cron: '0 3 * * *' });
    await queue.limits.set({ group: MARKUP, concurrency: 2 });
    const run = await queue.workflows.start(chain({ name: MARKUP, delay: '1h', tags: [MARKUP] }));
    void queue.run();
    const { page, sees } = await open(url, { viewport: { width: 360, height: 700 } });
    const titles = {
      '': 'Overview',
      jobs: 'Jobs',
      [`jobs/${failed}`]: MARKUP,
      failures: 'Failures',
      [`workflows/${run}`]: 'chain',
      schedules: 'Schedules',
      limits: 'Limits and groups',
      workers: 'Workers',
    };
    for (const [path, name] of Object.entries(titles)) {
      await page.goto(`${url}/#/${path}`);
      await page.getByRole('heading', { name, level: 1 }).waitFor();
      await sees(MARKUP);
      expect(await page.locator('img').count()).toBe(0);
      await eventually(() => page.evaluate('document.documentElement.scrollWidth')).toBe(360);
    }
    const policy = (await fetch(url)).headers.get('content-security-policy');
    expect(policy).toMatch(/^default-src 'none'; script-src 'sha256-\S+';.*trusted-types 'none'/);
  });

  test("one customer's failures are found and retried by keyboard, from a link that can be shared", async () => {
    const { queue, url } = await scene({ authorize: () => true, basePath: '/ops/jobs' });
    await fail(queue, 'bill', ['acme 1', 'acme 2', 'globex 3']);
    const first = await open(`${url}#/jobs?status=failed`);
    await first.sees('3 jobs');
    await first.page.getByLabel('Payload text').pressSequentially('ACME\n');
    await first.sees('2 jobs');

    const { page, sees } = await open(first.page.url());
    await page.getByRole('button', { name: 'Retry all that match' }).press('Enter');
    await sees('with “ACME” in its payload');
    await page.keyboard.press('Tab');
    await page.keyboard.press('Enter');
    await sees('Retried 2 jobs.');
    await sees('No jobs match');
    expect(await queue.stats()).toMatchObject({ waiting: 2, failed: 1 });
  });

  test('what is typed outlasts a refresh of the counts', async () => {
    const { queue, url } = await scene();
    const { page, sees } = await open(`${url}/#/jobs`);
    await sees('No jobs match');
    await page.getByLabel('Payload text').fill('half a wo');
    await queue.addJob('a', {});
    await page.getByRole('link', { name: 'waiting 1' }).waitFor();
    expect(await page.getByLabel('Payload text').inputValue()).toBe('half a wo');
  });

  test("a job's page has its payload, progress, result and each attempt's stack", async () => {
    const { queue, url } = await scene();
    queue.setHandler('flaky', async function flakyHandler({ attempt, progress }) {
      if (attempt < 3) throw new Error(`try ${attempt}`);
      await progress('halfway');
      return 'receipt-7';
    });
    const id = await queue.addJob('flaky', {
      payload: { to: 'acme' },
      attempts: 3,
      backoff: { type: 'fixed', delay: '0s' },
    });
    await queue.drain();
    const { press, sees } = await open(`${url}/#/jobs/${id}`);
    for (const text of ['"to": "acme"', 'halfway', 'receipt-7', 'try 1', 'try 2', 'flakyHandler'])
      await sees(text);
    await press('Remove');
    await press('Confirm');
    await sees('Removed the job.');
    expect(await queue.getJob(id)).toBeNull();
  });

  test('queues, schedules and limits can be operated', async () => {
    const { queue, url } = await scene();
    await queue.schedules.set('nightly', { name: 'report', every: '1h' });
    const { page, press, sees } = await open(`${url}/#/schedules`);
    await press('Run now');
    await sees('Added a job for nightly.');
    await page.getByRole('link', { name: 'Overview' }).click();
    await sees('no worker');
    await press('Pause');
    await eventually(() => queue.isPaused()).toBe(true);
    await page.getByRole('link', { name: 'Limits' }).click();
    await page.getByText('Set a limit').click();
    await press('Set');
    await sees('needs "concurrency", "rate" or "weight"');
    await page.getByLabel('Starts').fill('5');
    await press('Set');
    await sees('5 in 1 s');
    await press('Lift');
    await press('Confirm');
    await eventually(() => queue.limits.list()).toEqual([]);
  });

  test('a graph and the charts follow the work', async () => {
    const { queue, url } = await scene();
    const id = await queue.workflows.start(chain({ name: 'fetch' }, { name: 'store' }));
    const { page, sees } = await open(`${url}/#/workflows/${id}`);
    await page.getByRole('link', { name: 'store blocked' }).waitFor();
    queue.setHandlers({ fetch: () => {}, store: () => {} });
    await queue.drain();
    await page.getByRole('link', { name: 'store done' }).waitFor();
    await eventually(async () =>
      (await (await fetch(`${url}/dashboard/charts`)).json()).done.some(Boolean),
    ).toBe(true);
    await page.getByRole('link', { name: 'Overview' }).click();
    await sees(/^[12] done$/);
  });

  test('a token signs in, and one that may only read is offered no change', async () => {
    const { queue, url } = await scene({ tokens: { write: 'w-token', read: 'r-token' } });
    await queue.addJob('a', {});
    const writer = await open(url, { httpCredentials: { username: '', password: 'w-token' } });
    await writer.press('Pause');
    const { page, sees } = await open(url, { httpCredentials: { username: 'any', password: 'r-token' } });
    await sees('Read-only');
    await sees('paused');
    expect(await page.getByRole('main').getByRole('button').count()).toBe(0);
  });

  test('the theme is kept, and empty, missing and unreachable are each said', async () => {
    const { url, disconnect } = await scene();
    const { page, press, sees } = await open(url, { colorScheme: 'dark' });
    await press('Light theme');
    await page.reload();
    await sees('No jobs yet');
    expect(await page.evaluate('getComputedStyle(document.body).backgroundColor')).toBe('rgb(246, 247, 249)');
    await page.goto(`${url}/#/jobs/nothing`);
    await sees('There is no job "nothing".');
    disconnect();
    await press('Try again');
    await sees('The server cannot be reached.');
  });
});
