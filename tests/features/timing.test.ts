import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { dueTicks, readTiming, ticksOf } from '../../src/schedules/timing.js';
import { openQueue, refusal } from '../core/queues.js';

const NEW_YORK = 'America/New_York';
const local = new Intl.DateTimeFormat('sv', { timeZone: NEW_YORK, dateStyle: 'short', timeStyle: 'short' });

/** The ticks between two times, each found from the one before, as a worker that starts anew for each would. */
function ticksBetween(cron, from, to) {
  const timing = readTiming({ cron, timezone: NEW_YORK });
  const ticks = [];
  for (let nextAt = ticksOf(timing, 0).after(Date.parse(from)); nextAt < Date.parse(to); ) {
    const step = dueTicks({ timing, missed: 'skip', nextAt }, { now: nextAt + 5, missedBefore: 0, limit: 9 });
    ticks.push(...step.due.map((at) => local.format(at).slice(5)));
    ({ nextAt } = step);
  }
  return ticks;
}

describe('when the clocks change in New York', () => {
  // biome-ignore format: a row for each case
  test.each([
    ['30 2 * * *', '2027-03-13', '2027-03-16', ['03-13 02:30', '03-14 03:00', '03-15 02:30']],
    ['30 1 * * *', '2027-03-13', '2027-03-16', ['03-13 01:30', '03-14 01:30', '03-15 01:30']],
    ['30 1 * * *', '2027-11-06', '2027-11-09', ['11-06 01:30', '11-07 01:30', '11-08 01:30']],
    ['30 2 * * *', '2027-11-06', '2027-11-09', ['11-06 02:30', '11-07 02:30', '11-08 02:30']],
    ['30 1,13 * * *', '2027-11-07', '2027-11-08', ['11-07 01:30', '11-07 13:30']],
    ['0 6 * * mon', '2027-03-07', '2027-03-17', ['03-08 06:00', '03-15 06:00']],
    ['0 6 * * mon', '2027-10-31', '2027-11-10', ['11-01 06:00', '11-08 06:00']],
    ['@hourly', '2027-11-07T04:30Z', '2027-11-07T07:30Z', ['11-07 01:00', '11-07 01:00', '11-07 02:00']],
  ])('%s ticks once for each of its times from %s', (cron, from, to, expected) => {
    expect(ticksBetween(cron, from, to)).toEqual(expected);
  });
});

test('of missed ticks, skip keeps none and latest keeps the last of all', () => {
  const timings = fc.constantFrom(
    { everyMs: 700_001 },
    ...['*/20 * * * *', '30 1 * * *', '30 2 * * *', '15 0 */3 * * *'].map((cron) => ({
      cron,
      timezone: NEW_YORK,
    })),
  );
  const starts = fc.constantFrom(Date.parse('2027-03-13'), Date.parse('2027-11-06'));
  const property = fc.property(
    timings,
    starts,
    fc.nat(2 * 86_400),
    fc.constantFrom(0, 1, 999),
    (timing, start, seconds, ms) => {
      const nextAt = ticksOf(timing, start).after(start);
      const missedBefore = nextAt + (seconds % 2 ? seconds : seconds - (seconds % 3600)) * 1000 + ms;
      const due = (missed) =>
        dueTicks({ timing, missed, nextAt }, { now: missedBefore + 1000, missedBefore, limit: 1000 });
      const all = due('all');
      const missedCount = all.due.filter((at) => at < missedBefore).length;
      expect(due('skip')).toEqual({ ...all, due: all.due.slice(missedCount) });
      expect(due('latest')).toEqual({ ...all, due: all.due.slice(Math.max(0, missedCount - 1)) });
    },
  );
  fc.assert(property, { seed: 5, numRuns: 60 });
});

test('a pattern and zone are read as people type them', () => {
  expect(readTiming({ cron: '  0   9 * * Mon-FRI\n', timezone: ' europe/paris ' })).toEqual({
    cron: '0 9 * * Mon-FRI',
    timezone: 'Europe/Paris',
  });
  expect(readTiming({ cron: '@Daily' })).toEqual({ cron: '@daily', timezone: 'UTC' });
});

// biome-ignore format: a row for each case
test.each([
  [{ cron: '61 * * * *' }, /no cron pattern/],
  [{ cron: 'every day' }, /no cron pattern/],
  [{ cron: '* * * * * * *' }, /no cron pattern/],
  [{ cron: '2030-01-01T00:00:00' }, /five or six fields/],
  [{ cron: '0 0 30 2 *' }, /never comes/],
  [{ cron: '@daily', timezone: 'Mars/Olympus' }, /IANA time zone/],
  [{ every: 5 }, /needs a unit/],
  [{ every: '1m', timezone: 'UTC' }, /takes no "timezone"/],
  [{ every: '1m', cron: '@daily' }, /exactly one/],
  [{}, /exactly one/],
  [{ every: '1m', missed: 'some' }, /"missed" must be/],
  [{ every: '1m', delay: '1s' }, /no option "delay"/],
  [{ every: '1m', priority: 5000 }, /"priority" must be/],
])('the schedule %j is refused, and not stored', async (options, message) => {
  const { schedules } = openQueue();
  await refusal(() => schedules.set('s', { name: 'job', ...options }), 'INVALID_OPTION', message);
  expect(await schedules.list()).toEqual([]);
});
