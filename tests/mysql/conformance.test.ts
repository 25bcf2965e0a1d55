import { test } from 'vitest';
import { mysql } from '../../drivers/mysql/back-end.js';
import { testStore } from '../../src/conformance/index.js';
import { useServer } from '../sql/server.js';
import { INSTALL_MYSQL, MYSQL, startMysql } from '../support/mysql.js';
import { describeWith } from '../support/servers.js';

describeWith(MYSQL, INSTALL_MYSQL, 'MySQL', () => {
  const server = useServer(startMysql);
  testStore(test.concurrent, mysql, () => ({ url: server.url }));
});
