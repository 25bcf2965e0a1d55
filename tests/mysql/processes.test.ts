import { useServer } from '../sql/server.js';
import { INSTALL_MYSQL, MYSQL, startMysql } from '../support/mysql.js';
import { testOutages } from '../support/outage-suite.js';
import { testProcesses } from '../support/process-suite.js';
import { describeWith } from '../support/servers.js';

describeWith(MYSQL, INSTALL_MYSQL, 'MySQL', () => {
  const server = useServer(startMysql);
  testOutages(() => server.url);
  testProcesses(() => server.url);
});
