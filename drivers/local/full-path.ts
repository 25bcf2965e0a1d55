import { homedir } from 'node:os';
import { resolve } from 'node:path';

/** The absolute form of a path, in which a leading `~` is the user's home. */
export function fullPath(path: string): string {
  return resolve(path.replace(/^~(?=[\\/])/, homedir()));
}
