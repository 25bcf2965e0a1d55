import { createHash, timingSafeEqual } from 'node:crypto';
import { OptionError } from '../../errors.js';
import { checkFunction, checkKeys, checkNames } from '../../values/checks.js';
import { checkToken } from '../../values/http.js';
import { whenReady } from '../../values/when-ready.js';
import { Problem } from './problem.js';

/** What a caller may do. `true` is `'write'`, and `false` is nothing. */
export type Access = 'write' | 'read' | boolean;

/** Who may use a server. Give exactly one of `tokens` and `authorize`. */
export interface AccessOptions {
  /** Sent as `Authorization: Bearer TOKEN`, or by a browser as the password of any user. */
  tokens?:
    | { write?: string | readonly string[] | undefined; read?: string | readonly string[] | undefined }
    | undefined;
  /** Your own check, called for each request. */
  authorize?: ((request: Request) => Promise<Access> | Access) | undefined;
  /**
   * The host names that the server answers to, besides `localhost` and IP addresses. Default: any
   * with `tokens`, and none with `authorize`, so that no page gets in by pointing its own name here.
   */
  hosts?: readonly string[] | undefined;
}

/** Throws a `Problem` unless the request may pass. A probe needs no credentials. */
export type Guard = (request: Request, isProbe: boolean) => Promise<void> | void;

/** Names that no outside page can be given. */
const FIXED_HOST = /^(?:(?:.+\.)?localhost|\d+\.\d+\.\d+\.\d+|\[[\da-f:.]+\])$/;
const CHALLENGE = { 'WWW-Authenticate': 'Basic realm="jobmap", charset="UTF-8"' };

export function createGuard({ tokens, authorize, hosts }: AccessOptions): Guard {
  if ((tokens === undefined) === (authorize === undefined)) {
    throw new OptionError(
      'Say who may use the server: give exactly one of "tokens" and "authorize". To let in anyone who can reach it: authorize: () => true',
    );
  }
  if (tokens === undefined) checkFunction('authorize', authorize);
  const accessOf = authorize ?? byTokens(tokens ?? {});
  const names = new Set(checkNames('hosts', hosts ?? []).map(nameOf));
  const isAnyHost = tokens !== undefined && hosts === undefined;

  return (request, isProbe) => {
    if (isProbe) return;
    const host = request.headers.get('host') ?? new URL(request.url).host;
    if (!isAnyHost && !FIXED_HOST.test(nameOf(host)) && !names.has(nameOf(host)))
      throw new Problem(403, 'forbidden', 'The server does not answer to this host name. Add it to "hosts".');
    const isRead = request.method === 'GET' || request.method === 'HEAD';
    if (isForeign(request.headers, host, isRead))
      throw new Problem(403, 'forbidden', 'Pages of other origins may not use this server.');
    return whenReady(accessOf(request), (access) => {
      if (access === true || access === 'write' || (access === 'read' && isRead)) return;
      if (access === 'read') throw new Problem(403, 'forbidden', 'These credentials may only read.');
      throw new Problem(401, 'unauthenticated', 'The credentials are missing or wrong.', {
        headers: tokens && CHALLENGE,
      });
    });
  };
}

function nameOf(host: string): string {
  return host.trim().toLowerCase().replace(/:\d+$/, '');
}

/** Whether a browser sent this for a page of another origin. Following a link to the server is no such thing. */
function isForeign(headers: Headers, host: string, isRead: boolean): boolean {
  const site = headers.get('sec-fetch-site');
  if (site === 'same-origin' || site === 'none') return false;
  if (site !== null) return !isRead || headers.get('sec-fetch-dest') !== 'document';
  const origin = headers.get('origin');
  return origin !== null && origin.replace(/^https?:\/\//, '').toLowerCase() !== host.toLowerCase();
}

function byTokens(tokens: NonNullable<AccessOptions['tokens']>): (request: Request) => Access {
  checkKeys('"tokens"', tokens, ['write', 'read']);
  const known = (['read', 'write'] as const).flatMap((access) =>
    [tokens[access] ?? []].flat().map((token) => ({ access, digest: digestOf(checkToken(token)) })),
  );
  if (known.length === 0) throw new OptionError('"tokens" has no token. Is its environment variable set?');
  return ({ headers }) => {
    // Digests have one length, so the time of a comparison tells nothing about a token.
    const digest = digestOf(tokenOf(headers.get('authorization') ?? ''));
    return known.find((each) => timingSafeEqual(each.digest, digest))?.access ?? false;
  };
}

function tokenOf(authorization: string): string {
  const [, scheme = '', value = ''] = /^(bearer|basic) +(\S+)$/i.exec(authorization.trim()) ?? [];
  if (scheme.toLowerCase() !== 'basic') return value;
  const pair = Buffer.from(value, 'base64').toString();
  return pair.slice(pair.indexOf(':') + 1);
}

function digestOf(token: string): Buffer {
  return createHash('sha256').update(token).digest();
}
