import { inspect } from 'node:util';
import { expect, test } from 'vitest';
import { RedisQueue } from '../../drivers/redis/index.js';
import { createQueue } from '../../src/index.js';

function refusalOf(make) {
  try {
    make();
  } catch (error) {
    return error;
  }
}

test.for([
  'redis://:hunter2#x@127.0.0.1',
  'redis://:hunter2/x@127.0.0.1',
  'redis://user:1/hunter2@127.0.0.1',
  'redis://:hunter2%zz@127.0.0.1',
  'redis://:hunter2@127.0.0.1:99999',
  'redis://:hunter2@127.0.0.1/jobs',
  'redis://127.0.0.1?password=hunter2',
  'redis:hunter2',
  'postgres://:hunter2@127.0.0.1',
])('the URL %s is refused, and not shown', (url) => {
  const error = refusalOf(() => new RedisQueue({ url }));
  expect(error).toMatchObject({ code: 'INVALID_OPTION' });
  expect(inspect(error)).not.toContain('hunter2');
});

test.for([
  [{}, /exactly one of "url", "client"/],
  [{ url: undefined }, /"url" is undefined/],
  [{ url: 'redis://127.0.0.1', client: {} }, /exactly one/],
  [{ client: 'redis://127.0.0.1' }, /"client" must be an ioredis/],
  [{ client: { duplicate() {} } }, /"client" must be an ioredis/],
  [{ url: 'redis://127.0.0.1', replicas: -1 }, /"replicas" must be a whole number/],
  [{ url: 'redis://127.0.0.1', allowEviction: 'false' }, /"allowEviction" must be true or false/],
])('the options %j are refused', ([options, message]) => {
  expect(() => new RedisQueue(options)).toThrow(message);
});

test('settings of other back ends are refused, and the reverse', () => {
  expect(() => createQueue({ url: 'redis://127.0.0.1', durability: 'power-loss' })).toThrow(/cannot honour/);
  expect(() => createQueue({ url: 'memory:', replicas: 1 })).toThrow(/cannot honour/);
});
