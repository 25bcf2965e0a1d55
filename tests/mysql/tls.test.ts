import mysql2 from 'mysql2';
import { expect, test } from 'vitest';
import { MysqlQueue } from '../../drivers/mysql/index.js';
import { withTls } from '../../drivers/mysql/tls.js';

const URL = 'mysql://app:p%40ss@127.0.0.1/shop';

test.each([
  ['ssl-mode=REQUIRED', { rejectUnauthorized: false }],
  ['sslMode=verify-ca', { rejectUnauthorized: true }],
  ['ssl_mode=VERIFY_IDENTITY', { rejectUnauthorized: true, verifyIdentity: true }],
  ['sslaccept=strict', { rejectUnauthorized: true, verifyIdentity: true }],
  ['ssl=true', { rejectUnauthorized: true, verifyIdentity: true }],
  ['ssl={"ca":"a b"}&sslmode=require', { rejectUnauthorized: true, ca: 'a b' }],
  ['ssl-mode=DISABLED', false],
])('mysql2 reads ?%s as its writer meant it', (query, ssl) => {
  const pool = mysql2.createPool({ uri: withTls(`${URL}?timezone=Z&${query}`) });
  const { connectionConfig } = pool.config;
  pool.end();
  expect(connectionConfig).toMatchObject({ password: 'p@ss', timezone: 'Z' });
  expect(connectionConfig.ssl).toEqual(ssl);
});

test('a mode that mysql2 cannot honour is refused', () => {
  expect(() => new MysqlQueue({ url: `${URL}?ssl-mode=PREFERRED` })).toThrow(/cannot honour this "ssl-mode"/);
});
