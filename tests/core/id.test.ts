import { expect, onTestFinished, test, vi } from 'vitest';
import { newId, timeOfId } from '../../src/values/id.js';

const V7 = /^[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$/;

test('ids are UUIDv7 with their time, and rise while the clock stands or slips back', () => {
  const clock = vi.spyOn(Date, 'now');
  onTestFinished(() => clock.mockRestore());
  const start = Date.UTC(2040, 0, 1, 1, 2, 3, 456);
  const ids = [0, 1, -5000, 2].flatMap((offset) => {
    clock.mockReturnValue(start + offset);
    // Enough to carry from the counter's lowest group of digits into the next.
    return Array.from({ length: offset === 0 ? 70_000 : 10 }, newId);
  });
  expect(ids.filter((id, index) => !V7.test(id) || id <= (ids[index - 1] ?? ''))).toEqual([]);
  expect([...new Set(ids.map(timeOfId))]).toEqual([start, start + 1, start + 2]);
  clock.mockReturnValue(start - 60_000);
  expect(timeOfId(newId())).toBe(start - 60_000);
});
