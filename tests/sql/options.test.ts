import { inspect } from 'node:util';
import { describe, expect, test } from 'vitest';
import { createQueue } from '../../src/index.js';
import { mysqlKit, postgresKit } from './kits.js';

function refusal(make) {
  try {
    make();
  } catch (error) {
    return error;
  }
}

describe.each([
  ['postgres', postgresKit],
  ['postgresql', postgresKit],
  ['mysql', mysqlKit],
  ['mariadb', mysqlKit],
])('a %s URL', (scheme, { Queue, migrationSql }) => {
  test.each([
    '//user:hunter2#x@127.0.0.1/app',
    '//user:12/hunter2@127.0.0.1/app',
    '//user:12?hunter2@127.0.0.1/app',
    '//user:hunter2@127.0.0.1:port/app',
    'user:hunter2@127.0.0.1/app',
  ])('that is malformed is refused without its password: %s', (rest) => {
    const error = refusal(() => createQueue({ url: `${scheme}:${rest}` }));
    expect(error).toMatchObject({ code: 'INVALID_OPTION', message: expect.stringContaining('%23') });
    expect(inspect(error, { depth: null })).not.toContain('hunter2');
  });

  test('with a % that cannot be decoded is refused before connecting', async () => {
    const error = await new Queue({ url: `${scheme}://user:hunter2%ff@127.0.0.1:1/app` })
      .ready()
      .catch((thrown) => thrown);
    expect(error).toMatchObject({ code: 'INVALID_OPTION', message: expect.stringContaining('%25') });
    expect(inspect(error, { depth: null })).not.toContain('hunter2');
  });

  test('may have spaces around it, capitals in its scheme and an @ in a parameter', () => {
    expect(new Queue({ url: ` ${scheme.toUpperCase()}://127.0.0.1/app?user=a@b\n` }).name).toBe('default');
  });

  test('is not taken with a pool, nor is anything else as a pool', () => {
    const url = `${scheme}://user:hunter2@127.0.0.1/app`;
    for (const options of [
      {},
      { url, pool: {} },
      { pool: url },
      { pool: {} },
      { url: undefined },
      { url, migrate: 'no' },
    ]) {
      const error = refusal(() => new Queue(options));
      expect([error.code, error.message.includes('hunter2')]).toEqual(['INVALID_OPTION', false]);
    }
    expect(refusal(() => migrationSql({ namespace: 'a; b' })).code).toBe('INVALID_OPTION');
  });
});
