import { messageOf, OptionError } from '../errors.js';
import { checkUrl } from './url.js';

/** No error here shows the URL, which may hold a password. */
export function parseHttpUrl(url: unknown): URL {
  const text = checkUrl(url, ['http', 'https']);
  if (!URL.canParse(text))
    throw new OptionError(`"url" is no valid URL. Write it as 'https://host:port/path'.`);
  return new URL(text);
}

export function checkToken(token: unknown): string {
  if (typeof token === 'string' && /^[!-~]+$/.test(token.trim())) return token.trim();
  throw new OptionError(
    'A token must be printable ASCII with no spaces, and not empty. Is its environment variable set?',
  );
}

/** Why a `fetch` failed. Node keeps the reason in the cause. */
export function whyUnreachable(thrown: unknown): string {
  const code = (thrown as { cause?: { code?: unknown } } | null)?.cause?.code;
  return typeof code === 'string' ? code : messageOf(thrown);
}

/** Reads the body of a request, or gives nothing as soon as it is known to be over the limit. */
export async function readText(request: Request, maxBytes: number): Promise<string | undefined> {
  const { headers } = request;
  const length = headers.get('content-length');
  // HTTP itself ends a body at its declared length, and this is several times quicker than a stream.
  if (length !== null && !headers.has('transfer-encoding'))
    return Number(length) <= maxBytes ? request.text() : undefined;
  const reader = request.body?.getReader();
  const decoder = new TextDecoder();
  let [text, bytes] = ['', 0];
  for (let chunk = await reader?.read(); chunk && !chunk.done; chunk = await reader?.read()) {
    bytes += chunk.value.length;
    if (bytes > maxBytes) {
      // Left unread, the rest would block the connection, and the next request on it would be reset.
      reader?.releaseLock();
      request.body?.pipeTo(new WritableStream()).catch(() => 'the sender may hang up once it is refused');
      return undefined;
    }
    text += decoder.decode(chunk.value, { stream: true });
  }
  return text + decoder.decode();
}
