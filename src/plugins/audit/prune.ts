import { type Block, type ChainRecords, endAt, hashOf, isBlock, readEnd, sign } from './chain.js';

const BLOCKS_A_COMMIT = 50;

/**
 * Removes the oldest blocks that were written before the time, and gives the number of their entries.
 * It stops where the chain is broken, since moving the base past that would hide it.
 */
export async function prune(
  records: ChainRecords,
  before: number,
  secret: string | undefined,
): Promise<number> {
  // Most calls find nothing, and should not read a page of blocks for that.
  for (let pruned = 0, limit = 1; ; limit = BLOCKS_A_COMMIT) {
    const base = await readEnd(records, 'base');
    if (secret && base.version > 0 && base.end.signature !== sign('base', base.end, secret)) return pruned;
    const drops: { key: string; version: number }[] = [];
    let last = base.end;
    for (const { key, version, value } of await records.scan({ after: { at: 1, key: '0' }, limit })) {
      if (!isBlock(value) || value.at >= before || !follows(value, last.hash, secret)) break;
      drops.push({ key, version });
      last = value;
    }
    if (drops.length === 0) return pruned;
    const moved = { key: 'base', version: base.version, value: endAt('base', last, secret) };
    if (await records.commit([...drops, moved])) pruned += last.seq - base.end.seq;
  }
}

/** Only a process that has the secret of a signed log can sign its new base. */
function follows(block: Block, previous: string, secret: string | undefined): boolean {
  return (
    block.previous === previous &&
    block.hash === hashOf(block) &&
    block.signature === sign('block', block, secret)
  );
}
