// Stand-ins for a payment provider and a mail server, which fail as real ones do.
import { setTimeout as sleep } from 'node:timers/promises';

export class CardDeclined extends Error {
  // A minifier renames the class.
  override name = 'CardDeclined';
}

const receipts = new Map<string, string>();
let isMailServerBusy = true;

/** A second charge with the same key gives the first one's receipt, so a job that runs twice charges once. */
export async function charge(key: string, card: string, signal: AbortSignal): Promise<string> {
  await sleep(20, undefined, { signal });
  if (card === 'expired') throw new CardDeclined('The card has expired.');
  const receipt = receipts.get(key) ?? `R-${1000 + receipts.size}`;
  receipts.set(key, receipt);
  return receipt;
}

export async function sendMail(to: string, subject: string): Promise<void> {
  await sleep(20);
  if (isMailServerBusy) {
    isMailServerBusy = false;
    throw new Error('421 The mail server is busy.');
  }
  console.log(`  mail to ${to}: ${subject}`);
}
