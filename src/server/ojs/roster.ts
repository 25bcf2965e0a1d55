import type { Records } from '../../queue/records.js';
import type { Hub } from '../hub.js';
import { changeRecord, readAll } from '../shared.js';

/** A worker that has been silent for this long is forgotten. */
const FORGET_MS = 10 * 60_000;

/** A worker that sends heartbeats over the protocol. */
export interface Enlisted {
  /** What an operator wants of it. */
  readonly state: 'running' | 'quiet' | 'terminate';
  readonly beatAt: number;
  readonly activeJobs: number;
  readonly queues?: readonly string[] | undefined;
  readonly hostname?: string | undefined;
}

function recordsOf(hub: Hub): Records<Enlisted> {
  return hub.queue.records('server:workers');
}

/** Takes note of a heartbeat, and gives what is wanted of the worker. */
export async function enlist(
  hub: Hub,
  id: string,
  beat: Omit<Enlisted, 'state'>,
): Promise<Enlisted['state']> {
  const old = await changeRecord(recordsOf(hub), id, (last) => ({
    ...beat,
    state: last?.state ?? 'running',
  }));
  // Each newcomer clears out those that have gone, so the roster does not grow with restarts.
  if (!old) hub.inBackground(() => forgetSilent(hub));
  return old?.state ?? 'running';
}

/** Tells whether there is such a worker. */
export async function instruct(hub: Hub, id: string, state: Enlisted['state']): Promise<boolean> {
  return (await changeRecord(recordsOf(hub), id, (old) => old && { ...old, state })) !== undefined;
}

export async function listWorkers(hub: Hub): Promise<(Enlisted & { id: string })[]> {
  const all = await readAll(recordsOf(hub));
  return all.flatMap(({ key, value }) => (isSilent(hub, value) ? [] : { id: key, ...value }));
}

async function forgetSilent(hub: Hub): Promise<void> {
  const silent = (await readAll(recordsOf(hub))).filter(({ value }) => isSilent(hub, value));
  await Promise.all(silent.map(({ key, version }) => recordsOf(hub).commit([{ key, version }])));
}

function isSilent(hub: Hub, { beatAt }: Enlisted): boolean {
  return hub.driver.now() - beatAt > FORGET_MS;
}
