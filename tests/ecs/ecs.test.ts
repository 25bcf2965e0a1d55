import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { describe, expect, test } from 'vitest';
import { MemoryQueue } from '../../drivers/memory/index.js';
import { heard } from '../../src/conformance/driver-cases.js';
import { range, until } from '../../src/conformance/harness.js';
import { ecsProtection } from '../../src/plugins/ecs/index.js';
import { deferred } from '../../src/values/timers.js';

const BLOCKED = [200, { failure: { Arn: 'task', Reason: 'DEPLOYMENT_BLOCKED' } }];
const POLL = { poll: { max: '10ms' } };

/** A mock of the ECS agent on loopback. While `refusal` is set, it answers requests to protect with that. */
async function startAgent(context, times = {}) {
  const path = `/api/${randomUUID()}`;
  const server = createServer(async (request, response) => {
    const body = await json(request);
    agent.requests.push({ line: `${request.method} ${request.url.replace(path, '')}`, ...body });
    if (body.ProtectionEnabled && agent.refusal === 'hang up') return response.destroy();
    const refusal = body.ProtectionEnabled && agent.refusal;
    if (!refusal) agent.isProtected = body.ProtectionEnabled;
    const [status, answer] = refusal || [200, { protection: { ProtectionEnabled: agent.isProtected } }];
    response.writeHead(status).end(JSON.stringify(answer));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  context.onTestFinished(() => void server.close().closeAllConnections());
  const agent = {
    uri: `http://127.0.0.1:${server.address().port}${path}`,
    requests: [],
    isProtected: false,
    refusal: undefined,
    open() {
      const queue = new MemoryQueue({
        plugins: [ecsProtection({ agentUri: agent.uri, idleAfter: '20ms', ...times })],
      });
      context.onTestFinished(() => queue.close({ grace: '0s' }));
      return queue;
    },
  };
  return agent;
}

describe.concurrent('ECS task protection', () => {
  test('is on before jobs start, takes one request for many, and ends at close', async (context) => {
    const agent = await startAgent(context, { idleAfter: '1h' });
    const queue = agent.open().setHandler('job', () => agent.isProtected);
    const done = heard(queue, 'afterExec');
    await queue.drain();
    expect(agent.requests).toEqual([]);
    await queue.addJobs(range(50).map(() => ({ name: 'job' })));
    await queue.drain({ concurrency: 5 });
    await queue.close();
    expect(done.map(({ result }) => result)).toEqual(range(50).map(() => true));
    expect(agent.requests).toEqual([
      { line: 'PUT /task-protection/v1/state', ProtectionEnabled: true, ExpiresInMinutes: 10 },
      { line: 'PUT /task-protection/v1/state', ProtectionEnabled: false },
    ]);
  });

  test('is renewed while any queue of the process works, and dropped when all are idle', async (context) => {
    const agent = await startAgent(context, { renewEvery: '30ms' });
    const [slow, quick, gate] = [agent.open(), agent.open(), deferred()];
    await Promise.all([slow.addJob('job'), quick.addJob('job')]);
    void slow.setHandler('job', () => gate.promise).run();
    await until(() => slow.activeJobCount === 1);
    await quick.setHandler('job', () => {}).drain();
    await quick.close();
    await until(() => agent.requests.length >= 5);
    expect(agent.requests.every((request) => request.ProtectionEnabled)).toBe(true);
    gate.resolve();
    await until(() => !agent.isProtected);
    const done = heard(
      slow.setHandler('job', () => agent.isProtected),
      'afterExec',
    );
    await slow.addJob('job');
    await until(() => done.length > 0);
    expect(done[0].result).toBe(true);
  });

  test.for([
    [BLOCKED, /DEPLOYMENT_BLOCKED/],
    [[400, { error: { Code: 'AccessDeniedException' } }], /ecs:UpdateTaskProtection/],
    ['hang up', /can be reached/],
  ])(
    'no job starts while ECS refuses, and none loses an attempt (%#)',
    async ([refusal, reason], context) => {
      const agent = Object.assign(await startAgent(context, { renewEvery: '30ms' }), { refusal });
      const queue = agent.open().setHandler('job', () => agent.isProtected);
      const [complaints, starts, done] = ['error', 'beforeExec', 'afterExec'].map((name) =>
        heard(queue, name),
      );
      await queue.addJob('job', { attempts: 1 });
      void queue.run(POLL);
      await until(() => complaints.length >= 3);
      expect(complaints[0].message).toMatch(reason);
      expect([starts.length, done, (await queue.stats()).waiting]).toEqual([1, [], 1]);
      agent.refusal = undefined;
      await until(() => done.length > 0);
      expect(done).toMatchObject([{ attempt: 1, result: true }]);
    },
  );

  test('a refused renewal lets the running job end, takes no more, and frees the task', async (context) => {
    const agent = await startAgent(context, { renewEvery: '30ms' });
    const [queue, gate] = [agent.open(), deferred()];
    const complaints = heard(queue, 'error');
    await queue.addJob('job');
    void queue.setHandler('job', () => gate.promise).run({ ...POLL, concurrency: 2 });
    await until(() => agent.requests.length >= 2);
    agent.refusal = BLOCKED;
    await until(() => complaints.length > 0);
    await queue.addJob('job');
    expect(agent.isProtected).toBe(true);
    gate.resolve();
    await until(() => !agent.isProtected);
    expect(await queue.stats()).toMatchObject({ done: 1, waiting: 1 });
  });

  test('a handler that never returns holds it only until its ttr', async (context) => {
    const agent = await startAgent(context);
    const queue = agent.open().setHandler('job', () => new Promise(() => {}));
    const failures = heard(queue, 'afterFail');
    await queue.addJob('job', { ttr: '500ms', attempts: 1 });
    void queue.run();
    await until(() => failures.length > 0 && agent.requests.length === 2);
    expect(agent.isProtected).toBe(false);
  });

  test('wrong options are refused', async (context) => {
    const { uri: agentUri, open } = await startAgent(context);
    expect(() => ecsProtection({ agentUri: '' })).toThrow(/ECS_AGENT_URI is not set/);
    expect(() => ecsProtection({ agentUri: 'agent' })).toThrow(/http:\/\/ URL/);
    expect(() => ecsProtection({ agentUri, expiresIn: '49h' })).toThrow(/48 hours/);
    expect(() => ecsProtection({ agentUri, expiresIn: '1m', renewEvery: '1m' })).toThrow(/half/);
    open();
    expect(() => ecsProtection({ agentUri: ` ${agentUri}/ `, idleAfter: '1m' })).toThrow(/same options/);
  });
});
