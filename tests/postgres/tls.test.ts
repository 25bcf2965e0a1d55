import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { TLSSocket } from 'node:tls';
import { expect, test } from 'vitest';
import { PostgresQueue } from '../../drivers/postgres/index.js';
import { describeWith, findProgram } from '../support/servers.js';

const openssl = findProgram(['openssl']);
const REQUEST = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test -keyout -';

describeWith(openssl, 'Install it with: apt-get install openssl', 'PostgreSQL over TLS', () => {
  test('a certificate that is not trusted is refused, with the remedy', async (context) => {
    const pem = execFileSync(openssl, REQUEST.split(' '), { stdio: 'pipe' });
    // The start of PostgreSQL's protocol: the client asks for TLS, and "S" agrees.
    const server = createServer((socket) =>
      socket.once('data', () => {
        socket.write('S');
        new TLSSocket(socket, { isServer: true, key: pem, cert: pem }).on('error', () => {});
      }),
    );
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const url = `postgres://app@127.0.0.1:${server.address().port}/shop?sslmode=verify-full`;
    const queue = new PostgresQueue({ url });
    context.onTestFinished(() => queue.close().then(() => void server.close()));
    await expect(queue.ready()).rejects.toThrow('NODE_EXTRA_CA_CERTS');
  });
});
