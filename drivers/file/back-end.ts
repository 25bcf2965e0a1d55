import type { BackEnd } from '../../src/store/back-end.js';
import { wrong } from '../../src/values/checks.js';
import { pathOf, whichOf } from '../../src/values/url.js';
import { type LocalSettings, readCreate, readDurability, readPath } from '../local/settings.js';

/** The settings of a file queue. */
export interface FileSettings extends LocalSettings {
  /**
   * The permissions of new files, as `0o660` or `'660'`, whatever the umask. Default: those of the
   * namespace's present files, and `0o600` for its first.
   */
  fileMode?: number | string | undefined;
  /** The permissions of the folders that the queue makes, whatever the umask. Default `0o700`. */
  dirMode?: number | string | undefined;
}

/** Where a file queue is. Give one of these. */
export interface FileSource {
  /** `file:DIR`. */
  url?: string | undefined;
  /** The folder, which is made if need be. */
  path?: string | undefined;
}

const SOURCES = ['url', 'path'] as const;

export const file: BackEnd<FileSettings & FileSource> = {
  name: 'file',
  options: [...SOURCES, 'durability', 'create', 'fileMode', 'dirMode'],
  prepare(options) {
    const isUrl = whichOf(options, SOURCES) === 'url';
    const target = {
      path: isUrl ? pathOf(options.url, 'file') : readPath(options.path, 'folder'),
      durability: readDurability(options),
      create: readCreate(options),
      fileMode: readMode('fileMode', options.fileMode, 0o600),
      dirMode: readMode('dirMode', options.dirMode, 0o700) ?? 0o700,
    };
    return async (namespace) => (await import('./open.js')).openFolder(target, namespace);
  },
};

/** `needed` is what the owner cannot do without. A mode written in decimal, such as 660, is out of range. */
function readMode(option: string, value: unknown, needed: number): number | undefined {
  if (value === undefined) return undefined;
  const digits = typeof value === 'string' && /^(?:0o?)?([0-7]{3})$/i.exec(value.trim())?.[1];
  const mode = digits ? Number.parseInt(digits, 8) : value;
  if (typeof mode === 'number' && (mode & 0o777) === mode && (mode & needed) === needed) return mode;
  const least = needed.toString(8);
  throw wrong(option, `octal permissions that give the owner at least 0o${least} (or '${least}')`, value);
}
