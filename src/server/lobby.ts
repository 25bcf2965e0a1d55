import type { Leave } from '../store/driver.js';
import { Alarm } from '../values/timers.js';
import type { Hub } from './hub.js';

/** A queue that nobody has asked about for this long is no longer attended. */
const IDLE_MS = 120_000;
/** Hints may be lost, so the first in line looks this often anyway. */
const POLL_MS = 1000;

interface Room {
  readonly joined: Promise<Leave>;
  /** Long polls that will claim, first come first. */
  readonly line: Set<() => void>;
  /** Long polls that only want to hear. */
  readonly listeners: Set<() => void>;
  readonly poll: Alarm;
  /** On the store's clock. */
  hintedAt: number;
  usedAt: number;
}

/** How a long poll waits. */
export interface Wait {
  readonly queues: readonly string[];
  /** On the store's clock: when the caller last looked. A hint from then on ends the wait at once. */
  readonly since: number;
  readonly forMs: number;
  readonly signal: AbortSignal;
  /** It stands in line. A hint wakes only the first, so that a thousand idle polls make one claim. */
  readonly isInLine: boolean;
}

/**
 * Stands in for remote workers as the one who attends their queues, which is what makes ticks,
 * timers, recovery and retention happen, and holds their long polls.
 */
export class Lobby {
  readonly #hub: Hub;
  readonly #rooms = new Map<string, Room>();

  constructor(hub: Hub) {
    this.#hub = hub;
  }

  /** Attends the queues, for a while from now. */
  async enter(queues: readonly string[]): Promise<void> {
    for (const queue of queues) {
      const room = this.#rooms.get(queue) ?? this.#open(queue);
      room.usedAt = performance.now();
      await room.joined;
    }
  }

  /** Waits on queues that were entered, and tells whether there may be jobs. */
  wait({ queues, since, forMs, signal, isInLine }: Wait): Promise<boolean> | boolean {
    const rooms = queues.flatMap((queue) => this.#rooms.get(queue) ?? []);
    if (signal.aborted || this.#hub.isClosed) return false;
    if (rooms.some(({ hintedAt }) => hintedAt >= since)) return true;
    return new Promise((resolve) => {
      const end = (isWoken: boolean): void => {
        timeUp.clear();
        signal.removeEventListener('abort', giveUp);
        for (const room of rooms) (isInLine ? room.line : room.listeners).delete(wake);
        resolve(isWoken && !this.#hub.isClosed);
      };
      const [wake, giveUp] = [() => end(true), () => end(false)];
      const timeUp = new Alarm(giveUp);
      timeUp.ringWithin(forMs);
      signal.addEventListener('abort', giveUp);
      for (const room of rooms) (isInLine ? room.line : room.listeners).add(wake);
      if (isInLine) this.nudge(queues, POLL_MS);
    });
  }

  /** Has the first in line of each queue look, within this time. */
  nudge(queues: readonly string[], withinMs: number): void {
    for (const queue of queues) {
      const room = this.#rooms.get(queue);
      if (withinMs > 0) room?.poll.ringWithin(withinMs);
      else if (room) callNext(room);
    }
  }

  /** Leaves the queues that are idle, or all. */
  tidy(): void {
    for (const [queue, room] of this.#rooms) {
      if (!this.#hub.isClosed && performance.now() - room.usedAt < IDLE_MS) continue;
      this.#rooms.delete(queue);
      room.poll.clear();
      for (const wake of [...room.line, ...room.listeners]) wake();
      room.joined.then((leave) => leave()).catch(() => 'those who entered have the error');
    }
  }

  #open(queue: string): Room {
    const { driver } = this.#hub;
    const wake = (): void => {
      room.hintedAt = driver.now();
      callNext(room);
      for (const listener of room.listeners) listener();
    };
    const room: Room = {
      joined: driver.attend([queue], { wake, recall: wake, isStandIn: true }).then((leave) => {
        // A worker's first claim would start the search for due notes, but no claim may ever come.
        void driver.engine.clerk.desk(queue).look();
        return leave;
      }),
      line: new Set(),
      listeners: new Set(),
      poll: new Alarm(() => callNext(room), { keepsAlive: false }),
      hintedAt: 0,
      usedAt: 0,
    };
    room.joined.catch(() => this.#rooms.delete(queue));
    this.#rooms.set(queue, room);
    return room;
  }
}

function callNext({ line, poll }: Room): void {
  const [first] = line;
  first?.();
  if (line.size > 0) poll.ringWithin(POLL_MS);
}
