import { connect, createServer } from 'node:net';

/**
 * A loopback TCP proxy to the server of a URL, with faults to switch on. `url` is the same URL through it.
 *
 * - `mode = 'refuse'` ends new connections at once; `cut()` ends the open ones.
 * - `stall()` makes the open connections silent for good, as a vanished host does.
 * - `loseAnswer(test)` lets through the next request that passes the test, then ends its connection in place of the answer.
 * - `targetPort` is where new connections go.
 * - `delayMs` holds back each request.
 */
export async function startProxy(targetUrl) {
  const target = new URL(targetUrl);
  const links = new Set();
  let isDoomed = null;
  const server = createServer({ noDelay: true }, (client) => {
    if (proxy.mode === 'refuse') return client.destroy();
    const upstream = connect({ host: '127.0.0.1', port: proxy.targetPort, noDelay: true });
    const link = {
      isStalled: false,
      losesAnswer: false,
      end: () => [client.destroy(), upstream.destroy(), links.delete(link)],
    };
    links.add(link);
    client.on('data', (chunk) => {
      if (link.isStalled) return;
      if (isDoomed?.(chunk)) [link.losesAnswer, isDoomed] = [true, null];
      if (proxy.delayMs > 0) setTimeout(() => upstream.write(chunk), proxy.delayMs);
      else upstream.write(chunk);
    });
    upstream.on('data', (chunk) => {
      if (link.losesAnswer) {
        proxy.lostAnswers++;
        link.end();
      } else if (!link.isStalled) client.write(chunk);
    });
    for (const socket of [client, upstream]) socket.on('error', link.end).on('close', link.end);
  });
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  const proxy = {
    url: Object.assign(new URL(targetUrl), { port: server.address().port }).href,
    targetPort: Number(target.port),
    mode: 'pass',
    delayMs: 0,
    lostAnswers: 0,
    cut() {
      for (const link of links) link.end();
    },
    stall() {
      for (const link of links) link.isStalled = true;
    },
    loseAnswer(test) {
      isDoomed = test;
    },
    close() {
      proxy.cut();
      return new Promise((resolve) => server.close(resolve));
    },
  };
  return proxy;
}
