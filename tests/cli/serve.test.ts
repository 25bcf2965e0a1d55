import { expect, test } from 'vitest';
import { until, useProjects } from './support.js';

const project = useProjects();

test('serve takes its tokens from flags and the environment, and ends well on SIGTERM', async (context) => {
  const { start, url, open } = project(context);
  const [token, readToken] = ['write-'.repeat(6), 'read-'.repeat(6)];
  const server = start(['serve', '--port', '0', '--namespace', 'web', '--read-token', readToken, '--json'], {
    env: { JOBMAP_URL: url, JOBMAP_TOKEN: token },
  });
  await until(() => server.output.stdout.endsWith('\n'));
  const push = async (bearer) => {
    const headers = { authorization: `Bearer ${bearer}`, 'content-type': 'application/json' };
    const body = JSON.stringify({ type: 'mail', args: [] });
    return (
      await fetch(`${JSON.parse(server.output.stdout).url}/ojs/v1/jobs`, { method: 'POST', headers, body })
    ).status;
  };
  expect([await push('wrong'), await push(readToken), await push(token)]).toEqual([401, 403, 201]);
  server.child.kill('SIGTERM');
  expect(await server.exited).toMatchObject({ code: 0, stderr: '' });
  expect((await open({ namespace: 'web' }).stats()).waiting).toBe(1);
});
