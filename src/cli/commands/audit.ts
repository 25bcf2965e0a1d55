import { type AuditAnchor, verifyAudit } from '../../plugins/audit/index.js';
import { withQueue } from '../connect.js';
import { EXIT, Failure } from '../exit.js';
import { type Flags, refuse } from '../flags.js';
import { answer } from '../output.js';
import { oneLine } from '../text.js';

export function verify(flags: Flags & { anchor?: string }): Promise<void> {
  refuse(flags, ['queue'], 'here: the audit log belongs to the namespace');
  const secret = process.env.JOBMAP_AUDIT_SECRET;
  const isSigned = secret !== undefined;
  const anchor = flags.anchor === undefined ? undefined : anchorOf(flags.anchor);
  return withQueue(flags, 'uses', async (queue) => {
    const verdict = await verifyAudit(queue, { anchor, ...(isSigned && { secret }) });
    const { ok, entries, problems } = verdict;
    if (!ok) process.exitCode = EXIT.failed;
    const summary = `The audit log is ${ok ? (entries > 0 ? 'intact' : 'empty') : 'damaged'}. Entries read: ${entries}.`;
    const caveat = isSigned ? [] : ['Signatures were not checked, since JOBMAP_AUDIT_SECRET is not set.'];
    answer(flags, { ...verdict, signaturesChecked: isSigned }, () =>
      [summary, ...problems.map(oneLine), ...caveat].join('\n'),
    );
  });
}

function anchorOf(text: string): AuditAnchor {
  const [, seq, hash] = /^(\d+):(\S*)$/.exec(text.trim()) ?? [];
  if (hash === undefined)
    throw new Failure('usage', '--anchor must be SEQ:HASH, from the "anchor()" of the audit plugin.');
  return { seq: Number(seq), hash };
}
