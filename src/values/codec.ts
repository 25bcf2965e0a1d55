import * as devalue from 'devalue';
import { messageOf, SerializationError } from '../errors.js';
import { exceedsBytes } from './checks.js';
import { isPlainJson, tooLarge } from './survey.js';

/** Turns payloads, results, progress and `meta` into text and back. `JSON` and `superjson` both fit. */
export interface Serializer {
  stringify(value: unknown): string;
  parse(text: string): unknown;
}

/** Starts the text of a value that JSON cannot carry. No JSON text starts with it. */
const RICH = '~';

/**
 * Bytes are copied first: a view's whole buffer would be stored otherwise, and Node fills the buffer
 * behind a small `Buffer` with other data of the process.
 */
const BYTES_REDUCERS = {
  Buffer: (value: unknown) =>
    isBytes(value) && value.constructor.name === 'Buffer' && new Uint8Array(value).buffer,
  Bytes: (value: unknown) => isBytes(value) && new Uint8Array(value).buffer,
};
const BYTES_REVIVERS = {
  Buffer: (bytes: ArrayBuffer) => globalThis.Buffer?.from(bytes) ?? new Uint8Array(bytes),
  Bytes: (bytes: ArrayBuffer) => new Uint8Array(bytes),
};

function isBytes(value: unknown): value is Uint8Array {
  return ArrayBuffer.isView(value);
}

/** Stores values as text within a size limit, by the user's serializer or the default one. */
export class Codec {
  readonly #serializer: Serializer | undefined;
  readonly #maxBytes: number;

  constructor(serializer: Serializer | undefined, maxBytes: number) {
    this.#serializer = serializer;
    this.#maxBytes = maxBytes;
  }

  /** `undefined` is the empty text. `label` names the value in errors. */
  encode(label: string, value: unknown): string {
    if (value === undefined) return '';
    let text: string;
    try {
      text = this.#serializer ? storable(this.#serializer.stringify(value)) : this.#stringify(label, value);
    } catch (cause) {
      if (cause instanceof SerializationError) throw cause;
      throw new SerializationError('UNSTORABLE_VALUE', `The ${label} cannot be stored: ${messageOf(cause)}`, {
        cause,
      });
    }
    if (exceedsBytes(text, this.#maxBytes)) throw tooLarge(label, this.#maxBytes);
    return text;
  }

  decode(label: string, text: string | undefined): unknown {
    if (!text) return undefined;
    try {
      if (this.#serializer) return this.#serializer.parse(text);
      return text.startsWith(RICH) ? devalue.parse(text.slice(1), BYTES_REVIVERS) : JSON.parse(text);
    } catch (cause) {
      throw new SerializationError(
        'UNREADABLE_JOB',
        `The stored ${label} cannot be read. It is damaged, or was written with another "serializer".`,
        { cause },
      );
    }
  }

  #stringify(label: string, value: unknown): string {
    if (isPlainJson(label, value, this.#maxBytes)) return JSON.stringify(value);
    return RICH + devalue.stringify(value, BYTES_REDUCERS);
  }
}

function storable(text: unknown): string {
  if (typeof text === 'string' && text !== '' && !text.includes('\0') && text.isWellFormed()) return text;
  throw new TypeError(
    '"serializer.stringify" must return well-formed text that is not empty and has no NUL.',
  );
}
