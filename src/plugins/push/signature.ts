import { OptionError } from '../../errors.js';

export const SIGNATURE_HEADER = 'Jobmap-Signature';

const MIN_SECRET_CHARS = 16;
const ALGORITHM = { name: 'HMAC', hash: 'SHA-256' };
const encoder = new TextEncoder();

export function checkSecret(secret: unknown): string {
  if (typeof secret === 'string' && secret.trim().length >= MIN_SECRET_CHARS) return secret.trim();
  throw new OptionError(
    `"secret" must be text of ${MIN_SECRET_CHARS} characters or more. Is its environment variable set?`,
  );
}

function keyOf(secret: string) {
  return crypto.subtle.importKey('raw', encoder.encode(secret), ALGORITHM, false, ['sign', 'verify']);
}

/** `t=MILLISECONDS,v1=BASE64`: the time, and an HMAC-SHA256 of the time, a dot and the body. */
export async function sign(secret: string, body: string, now: number): Promise<string> {
  const mac = await crypto.subtle.sign('HMAC', await keyOf(secret), encoder.encode(`${now}.${body}`));
  return `t=${now},v1=${btoa(String.fromCharCode(...new Uint8Array(mac)))}`;
}

/** A signature that has the right form. */
export interface Signature {
  readonly at: number;
  /** Whether one of the secrets made it for this body. The comparison takes constant time. */
  isOf(secrets: readonly string[], body: string): Promise<boolean>;
}

export function readSignature(header: string | null): Signature | undefined {
  const [, at, mac] = /^t=(\d{1,15}),v1=([A-Za-z\d+/]{43}=)$/.exec(header ?? '') ?? [];
  if (!at || !mac) return undefined;
  const bytes = Uint8Array.from(atob(mac), (char) => char.charCodeAt(0));
  return {
    at: Number(at),
    async isOf(secrets, body) {
      const signed = encoder.encode(`${at}.${body}`);
      const checks = secrets.map(async (secret) =>
        crypto.subtle.verify('HMAC', await keyOf(secret), bytes, signed),
      );
      return (await Promise.all(checks)).includes(true);
    },
  };
}
