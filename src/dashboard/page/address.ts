import { useEffect, useState } from 'preact/hooks';

export type Params = Record<string, string | undefined>;

/** Where the reader is. All of it is in the URL's fragment, so any view can be shared as a link. */
export interface Address {
  readonly section: string;
  readonly id: string | undefined;
  readonly params: Params;
}

/** Leaves out what is empty. */
export function given(params: Params): Record<string, string> {
  return Object.fromEntries(Object.entries(params).filter((entry): entry is [string, string] => !!entry[1]));
}

export function withQuery(path: string, params: Params): string {
  const query = String(new URLSearchParams(given(params)));
  return query ? `${path}?${query}` : path;
}

export function link(path: string, params: Params = {}): string {
  return `#/${withQuery(path, params)}`;
}

export function go(path: string, params: Params = {}): void {
  location.hash = link(path, params);
}

function read(): Address {
  const [path = '', ...query] = location.hash.replace(/^#\/?/, '').split('?');
  const [section = '', id] = path.split('/');
  return { section, id: id || undefined, params: Object.fromEntries(new URLSearchParams(query.join('?'))) };
}

export function useAddress(): Address {
  const [address, setAddress] = useState(read);
  useEffect(() => {
    const update = (): void => setAddress(read());
    update();
    addEventListener('hashchange', update);
    return () => removeEventListener('hashchange', update);
  }, []);
  return address;
}
