import { OptionError } from '../errors.js';

/** The scheme of a URL, in lower case. No error shows the URL itself, which may hold a password. */
export function schemeOf(url: unknown): string {
  if (typeof url !== 'string' || url.trim() === '') {
    const found = typeof url === 'string' ? 'empty' : url === undefined ? 'undefined' : 'not a string';
    throw new OptionError(
      `"url" is ${found}. Is its environment variable set? Give a URL such as 'sqlite:./jobs.db'.`,
    );
  }
  const scheme = /^([a-z][a-z0-9+.-]{1,20}):/i.exec(url.trim())?.[1];
  if (!scheme) throw new OptionError(`"url" must start with its back end, as in 'sqlite:./jobs.db'.`);
  return scheme.toLowerCase();
}

/** The URL without surrounding spaces, if it has one of the schemes. */
export function checkUrl(url: unknown, schemes: readonly string[]): string {
  const scheme = schemeOf(url);
  if (!schemes.includes(scheme)) {
    throw new OptionError(
      `"url" must start with ${schemes.map((each) => `${each}:`).join(' or ')} here, not ${scheme}:.`,
    );
  }
  return scheme + (url as string).trim().slice(scheme.length);
}

/** The path of a URL such as `sqlite:./jobs.db`, taken as written, or `sqlite:///var/my%20jobs.db`, decoded. */
export function pathOf(url: unknown, scheme: string): string {
  const rest = checkUrl(url, [scheme])
    .slice(scheme.length + 1)
    .trim();
  if (rest.includes('?')) throw new OptionError(`A ${scheme}: URL takes no query. Pass settings as options.`);
  let path = rest;
  try {
    if (rest.startsWith('//')) path = decodeURIComponent(rest.slice(2)).replace(/^\/(?=[a-z]:)/i, '');
  } catch (cause) {
    throw new OptionError(`A % in this ${scheme}:// URL starts no valid escape. Write it as %25.`, { cause });
  }
  if (path === '')
    throw new OptionError(`"url" names no path. Write one after the colon, as in '${scheme}:./jobs'.`);
  return path;
}

/** Requires exactly one of the options that say where a store is, and tells which it is. */
export function whichOf<Key extends string>(options: object, keys: readonly Key[]): Key {
  const [key, other] = keys.filter((each) => each in options);
  if (!key || other)
    throw new OptionError(`Give exactly one of ${keys.map((each) => `"${each}"`).join(', ')}.`);
  return key;
}
