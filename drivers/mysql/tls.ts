import { OptionError } from '../../src/errors.js';

/** mysql2's `ssl` option. */
type Tls = { readonly rejectUnauthorized?: boolean; readonly verifyIdentity?: boolean } | false;

/** What other clients call the parameter, and so what hosted services put in their URLs. */
const PARAMETER = /^(ssl[-_]?mode|sslaccept|usessl|tls|ssl)$/i;
const UNVERIFIED: Tls = { rejectUnauthorized: false };
const VERIFIED: Tls = { verifyIdentity: true };
const MODES = new Map<string, Tls>([
  ['disabled', false],
  ['disable', false],
  ['false', false],
  ['required', UNVERIFIED],
  ['require', UNVERIFIED],
  ['verify_ca', {}],
  ['verify_identity', VERIFIED],
  ['verify_full', VERIFIED],
  ['strict', VERIFIED],
  ['true', VERIFIED],
]);

/**
 * The URL with a parameter such as `ssl-mode=REQUIRED` written as mysql2's `ssl`. mysql2 passes over
 * the names that it does not know, and would then send everything unencrypted.
 */
export function withTls(url: string): string {
  const start = url.indexOf('?');
  if (start < 0) return url;
  const query = new URLSearchParams(url.slice(start));
  let tls: Tls | undefined;
  for (const [name, value] of [...query]) {
    if (!PARAMETER.test(name)) continue;
    const mode = MODES.get(value.trim().toLowerCase().replace('-', '_'));
    // Settings as JSON, or the name of a profile.
    if (mode === undefined && name === 'ssl') continue;
    if (mode === undefined)
      throw new OptionError(
        `mysql2 cannot honour this "${name}". Write ssl-mode=VERIFY_IDENTITY, VERIFY_CA, REQUIRED or DISABLED.`,
      );
    query.delete(name);
    tls ||= mode;
  }
  if (tls === undefined) return url;
  if (!query.has('ssl')) query.set('ssl', JSON.stringify(tls));
  return `${url.slice(0, start)}?${query}`;
}
