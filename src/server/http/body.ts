import { readText } from '../../values/http.js';
import { invalid, Problem } from './problem.js';

const MAX_DEPTH = 64;
const JSON_TYPE = /^application\/(?:[\w.-]+\+)?json\s*(?:;|$)/i;

/** Reads a request's JSON. An empty body gives `undefined`. */
export async function readJson(request: Request, maxBytes: number): Promise<unknown> {
  const text = await readText(request, maxBytes).catch(() => {
    const message = 'The body could not be read. If the server is mounted, put it before any body parser.';
    throw new Problem(400, 'invalid_payload', message);
  });
  if (text === undefined)
    throw new Problem(413, 'payload_too_large', `The body is over the limit of ${maxBytes} bytes.`);
  if (text === '') return undefined;
  const type = request.headers.get('content-type');
  if (type !== null && !JSON_TYPE.test(type))
    throw invalid('Content-Type must be application/openjobspec+json or application/json.');
  return parseJson(text);
}

export function parseJson(text: string): unknown {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    throw new Problem(400, 'invalid_payload', 'The body is not JSON.');
  }
  if (isDeeper(value, MAX_DEPTH)) throw invalid(`The body nests more than ${MAX_DEPTH} deep.`);
  return value;
}

function isDeeper(value: unknown, depth: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return depth === 0 || Object.values(value).some((each) => isDeeper(each, depth - 1));
}
