import type { QueueError } from '../../errors.js';
import {
  type AuditAnchor,
  type Block,
  blocksFrom,
  type ChainRecords,
  type End,
  type EndName,
  hashOf,
  isBlock,
  keyOf,
  ORIGIN,
  readEnd,
  sign,
} from './chain.js';

/** What a check of the log found. */
export interface AuditVerdict {
  /** There are no problems. */
  readonly ok: boolean;
  /** How many entries were read. */
  readonly entries: number;
  /** Each names the entries concerned. At most 100 are listed. */
  readonly problems: string[];
}

/** What to check a log against, besides itself. */
export interface VerifyOptions {
  /** The `secret` that it was written with. Without it, signatures are not checked. */
  secret?: string | undefined;
  /** What `anchor()` gave earlier. The log must still lead through that point. */
  anchor?: AuditAnchor | undefined;
}

const MAX_PROBLEMS = 100;

/** Walks the chain while other processes may add to it and prune it. */
export async function verify(records: ChainRecords, options: VerifyOptions): Promise<AuditVerdict> {
  for (;;) {
    const check = new Check(options);
    try {
      const base = await readEnd(records, 'base');
      await check.walk(records, base.end);
      // Blocks that were pruned during the walk would pass for removed.
      if (check.problems.length > 0 && (await readEnd(records, 'base')).version !== base.version) continue;
    } catch (error) {
      const { code } = error as QueueError;
      if (code !== 'UNREADABLE_JOB' && code !== 'STORE_CORRUPT') throw error;
      check.problems.push(
        `A record of the log is damaged, so the check ended after ${check.entries} entries.`,
      );
    }
    return { ok: check.problems.length === 0, entries: check.entries, problems: check.problems };
  }
}

class Check {
  entries = 0;
  readonly problems: string[] = [];
  readonly #options: VerifyOptions;

  constructor(options: VerifyOptions) {
    this.#options = options;
  }

  async walk(records: ChainRecords, base: End): Promise<void> {
    const { anchor } = this.#options;
    const { end: head } = await readEnd(records, 'head');
    this.#checkEnd('base', base);
    this.#checkEnd('head', head);
    const unmet = new Set(anchor ? [head, anchor] : [head]);
    let last: AuditAnchor = base;
    const reach = (point: AuditAnchor): void => {
      last = point;
      for (const each of unmet) if (each.seq === point.seq && each.hash === point.hash) unmet.delete(each);
    };

    reach(base);
    for await (const { key, at, value } of blocksFrom(records)) {
      if (!isBlock(value)) {
        this.#note(`The record after entry ${last.seq} is damaged.`);
        continue;
      }
      this.#checkBlock(value, last, key === keyOf(value) && at === value.at);
      this.entries += value.count;
      reach(value);
    }

    if (last.seq < head.seq) this.#note(`${span(last.seq + 1, head.seq)}: removed from the end of the log.`);
    else if (unmet.has(head) || last.seq > (await readEnd(records, 'head')).end.seq)
      this.#note('The record of where the log ends does not match its entries.');
    if (anchor && unmet.has(anchor)) {
      this.#note(
        anchor.seq < base.seq
          ? `The anchor at entry ${anchor.seq} cannot be checked: the log is pruned up to entry ${base.seq}.`
          : `The log does not lead through the anchor at entry ${anchor.seq}: it was cut short or rewritten.`,
      );
    }
  }

  #checkBlock(block: Block, before: AuditAnchor, isInPlace: boolean): void {
    const first = block.seq - block.count + 1;
    const entries = span(first, block.seq);
    if (first > before.seq + 1) this.#note(`${span(before.seq + 1, first - 1)}: removed.`);
    else if (first <= before.seq || block.previous !== before.hash)
      this.#note(`${entries}: not written after what now comes before.`);
    if (!isInPlace || block.hash !== hashOf(block)) this.#note(`${entries}: edited.`);
    else if (!this.#isSigned('block', block)) this.#note(`${entries}: not signed with this secret.`);
  }

  #checkEnd(name: EndName, end: End): void {
    if (end !== ORIGIN && !this.#isSigned(name, end))
      this.#note(
        `The record of where the log ${name === 'head' ? 'ends' : 'starts'} is not signed with this secret.`,
      );
  }

  #isSigned(role: EndName | 'block', signed: End): boolean {
    const { secret } = this.#options;
    return secret === undefined || signed.signature === sign(role, signed, secret);
  }

  #note(problem: string): void {
    if (this.problems.length < MAX_PROBLEMS) this.problems.push(problem);
  }
}

function span(first: number, last: number): string {
  return first === last ? `Entry ${first}` : `Entries ${first} to ${last}`;
}
