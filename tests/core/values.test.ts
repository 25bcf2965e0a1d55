import { runInNewContext } from 'node:vm';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { OptionError } from '../../src/index.js';
import { Codec } from '../../src/values/codec.js';
import { parseDuration } from '../../src/values/duration.js';
import { parseInstant } from '../../src/values/instant.js';

fc.configureGlobal({ seed: 20_260_131, numRuns: 300 });

const holds = (...property) => fc.assert(fc.property(...property));
const pad = (number) => String(number).padStart(2, '0');
const textOf = (characters) => fc.string({ unit: fc.constantFrom(...characters) });

function expectWholeOrRefused(parse, value) {
  let ms = 0;
  try {
    ms = parse('option', value);
  } catch (error) {
    expect(error).toBeInstanceOf(OptionError);
  }
  expect(Number.isSafeInteger(ms) && ms >= 0).toBe(true);
}

describe('durations', () => {
  const read = (value) => parseDuration('delay', value);
  const unit = fc.constantFrom(
    ...[
      [1, 'ms msec msecs millisecond milliseconds'],
      [1000, 's sec secs second seconds'],
      [60_000, 'm min mins minute minutes'],
      [3_600_000, 'h hr hrs hour hours'],
      [86_400_000, 'd day days'],
      [604_800_000, 'w week weeks'],
    ].flatMap(([ms, names]) => names.split(' ').map((name) => ({ ms, name }))),
  );

  test('terms add up, in any unit, case and spacing', () => {
    const terms = fc.array(fc.tuple(fc.nat(1000), unit), { minLength: 1, maxLength: 4 });
    holds(terms, fc.constantFrom('', ' '), fc.boolean(), (parts, gap, isUpper) => {
      const text = gap + parts.map(([amount, { name }]) => amount + gap + name + gap).join('');
      const sum = parts.reduce((total, [amount, { ms }]) => total + amount * ms, 0);
      expect(read(isUpper ? text.toUpperCase() : text)).toBe(sum);
    });
  });

  test('ISO 8601 means the same as words', () => {
    holds(fc.nat(999), fc.nat(999), fc.nat(999), fc.nat(999), (d, h, m, s) => {
      expect(read(`P${d}DT${h}H${m}M${s}S`)).toBe(read(`${d}d ${h}h ${m}m ${s}s`));
    });
  });

  test('decimal seconds are exact', () => {
    holds(fc.nat(1e9), (ms) => {
      expect([read(`${ms / 1000}s`), read({ seconds: ms / 1000 }), read({ ms })]).toEqual([ms, ms, ms]);
    });
  });

  test('any number that is put before a unit is read, and rounded up', () => {
    holds(fc.double({ min: 0, max: 1e12, noNaN: true }), (ms) => {
      expect(read(`${ms}ms`)).toBe(read({ ms }));
      expect(read({ ms })).toBeGreaterThanOrEqual(ms - 1e-3);
    });
  });

  test('anything else is a duration or an OptionError', () => {
    holds(fc.oneof(fc.anything(), textOf('0159.-+e pPtTmshdw')), (value) =>
      expectWholeOrRefused(parseDuration, value),
    );
  });
});

describe('instants', () => {
  const time = fc.integer({ min: Date.UTC(1974, 0), max: Date.UTC(9999, 0) });

  test('a Date, its number and its text are the same instant', () => {
    holds(time, (ms) => {
      for (const form of [ms, new Date(ms), new Date(ms).toISOString()])
        expect(parseInstant('runAt', form)).toBe(ms);
    });
  });

  test('an offset is honoured', () => {
    const spelling = fc.tuple(fc.constantFrom('T', 't', ' '), fc.constantFrom(':', ''));
    holds(time, fc.integer({ min: -720, max: 840 }), spelling, (ms, minutes, [t, colon]) => {
      const local = new Date(ms + minutes * 60_000).toISOString().slice(0, -1).replace('T', t);
      const size = Math.abs(minutes);
      const offset = (minutes < 0 ? '-' : '+') + pad(Math.floor(size / 60)) + colon + pad(size % 60);
      expect(parseInstant('runAt', local + offset)).toBe(ms);
    });
  });

  test('a day is accepted exactly if its month has it', () => {
    const range = (min, max) => fc.integer({ min, max });
    holds(range(2000, 2400), range(1, 12), range(28, 32), (year, month, day) => {
      const read = () => parseInstant('runAt', `${year}-${pad(month)}-${day}T00:00Z`);
      const ms = Date.UTC(year, month - 1, day);
      if (new Date(ms).getUTCDate() === day) expect(read()).toBe(ms);
      else expect(read).toThrow(OptionError);
    });
  });

  test('anything else is an instant or an OptionError', () => {
    holds(fc.anything({ withDate: true, withBigInt: true }), (value) =>
      expectWholeOrRefused(parseInstant, value),
    );
  });
});

describe('the default serializer', () => {
  const codec = new Codec(undefined, 2 ** 20);
  // Stores keep text as UTF-8.
  const roundTrip = (value) =>
    codec.decode('payload', Buffer.from(codec.encode('payload', value)).toString());
  const text = fc.oneof(
    fc.string({ unit: 'binary' }),
    textOf(['\0', '\ud83d', '\udc00', '\\', '"', '~', '<']),
  );
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 4 },
      fc.oneof(text, fc.double(), fc.boolean(), fc.constant(null), fc.bigInt()),
      fc.date({ noInvalidDate: true }),
      fc.uint8Array(),
      fc.array(fc.option(tie('value'), { nil: undefined }), { maxLength: 4 }),
      fc.dictionary(text, tie('value'), { maxKeys: 4, noNullPrototype: true }),
      fc.array(fc.tuple(tie('value'), tie('value')), { maxLength: 3 }).map((entries) => new Map(entries)),
      fc.array(tie('value'), { maxLength: 3 }).map((items) => new Set(items)),
    ),
  }));

  test('every supported value comes back as it went in, from text that every store can keep', () => {
    holds(value, (original) => {
      expect(codec.encode('payload', original)).not.toContain('\0');
      expect(roundTrip(original)).toStrictEqual(original);
    });
  });

  test('plain data is stored as plain JSON', () => {
    holds(fc.json(), (json) => {
      const plain = JSON.parse(JSON.stringify(JSON.parse(json)));
      expect(codec.encode('payload', plain)).toBe(JSON.stringify(plain));
    });
  });

  test('the size limit counts the stored bytes exactly', () => {
    holds(fc.oneof(text, fc.array(text), fc.dictionary(text, fc.integer())), (original) => {
      const bytes = Buffer.byteLength(codec.encode('payload', original));
      expect(() => new Codec(undefined, bytes).encode('payload', original)).not.toThrow();
      expect(() => new Codec(undefined, bytes - 1).encode('payload', original)).toThrow(/over the limit/);
    });
  });

  test('a Buffer stays one, and takes along none of the memory around it', () => {
    const part = Buffer.from('before-part-after').subarray(7, 11);
    expect(roundTrip({ part })).toStrictEqual({ part: Buffer.from('part') });
    expect(codec.encode('payload', part).length).toBeLessThan(60);
  });

  test('values from another realm are stored', () => {
    const foreign = runInNewContext('({ list: [1], at: new Date(5), set: new Set([1n]) })');
    expect(roundTrip(foreign)).toStrictEqual({ list: [1], at: new Date(5), set: new Set([1n]) });
  });

  test('a key named __proto__ stays a key', () => {
    const parsed = JSON.parse('{"__proto__":{"admin":true}}');
    expect(Object.keys(roundTrip(parsed))).toEqual(['__proto__']);
    expect(roundTrip(parsed).admin).toBeUndefined();
  });
});
