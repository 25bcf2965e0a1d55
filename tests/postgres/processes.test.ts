import { useServer } from '../sql/server.js';
import { testOutages } from '../support/outage-suite.js';
import { INSTALL_POSTGRES, POSTGRES, startPostgres } from '../support/postgres.js';
import { testProcesses } from '../support/process-suite.js';
import { describeWith } from '../support/servers.js';

describeWith(POSTGRES, INSTALL_POSTGRES, 'PostgreSQL', () => {
  const server = useServer(startPostgres);
  testOutages(() => server.url);
  testProcesses(() => server.url);
});
