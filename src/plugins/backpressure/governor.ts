import { monitorEventLoopDelay } from 'node:perf_hooks';
import { getHeapStatistics } from 'node:v8';
import type { UntypedJobs } from '../../queue/job-map.js';
import type { Queue } from '../../queue/queue.js';

/** What made a worker lower its concurrency. */
export type Pressure = 'event-loop' | 'memory' | 'errors';

/** A worker's concurrency at present. */
export interface Load {
  readonly concurrency: number;
  /** What the last check found. */
  readonly pressure: Pressure | undefined;
}

/** A limit that is off is `Infinity`. */
export interface Thresholds {
  readonly eventLoopDelayMs: number;
  readonly memory: number;
  readonly errorRate: number;
  readonly checkEveryMs: number;
}

/** Fewer attempts than this give no rate. Each check halves the counts, so that slow jobs add up too. */
const MIN_ATTEMPTS = 5;
const STEPS_UP = 10;
const RESOLUTION_MS = 50;

/** Halves a worker's concurrency at each check that finds pressure, and else raises it by a tenth of the whole. */
export class Governor {
  load: Load;
  readonly #queue: Queue<UntypedJobs>;
  readonly #thresholds: Thresholds;
  readonly #most: number;
  readonly #changed: (load: Load) => void;
  readonly #delays = monitorEventLoopDelay({ resolution: RESOLUTION_MS });
  readonly #timer: NodeJS.Timeout;
  readonly #stopListening: readonly (() => void)[];
  #checkedAt = performance.now();
  #attempts = 0;
  #errors = 0;
  #hasNewErrors = false;

  constructor(
    queue: Queue<UntypedJobs>,
    concurrency: number,
    thresholds: Thresholds,
    changed: (load: Load) => void,
  ) {
    this.load = { concurrency, pressure: undefined };
    this.#queue = queue;
    this.#thresholds = thresholds;
    this.#most = concurrency;
    this.#changed = changed;
    this.#delays.enable();
    this.#timer = setInterval(() => this.#check(), thresholds.checkEveryMs).unref();
    this.#stopListening = [
      queue.on('afterExec', () => void this.#attempts++),
      queue.on('afterError', () => {
        this.#attempts++;
        this.#errors++;
        this.#hasNewErrors = true;
      }),
    ];
  }

  stop(): void {
    clearInterval(this.#timer);
    this.#delays.disable();
    for (const stop of this.#stopListening) stop();
    if (this.load.concurrency < this.#most) this.#queue.throttle(null);
  }

  #check(): void {
    const pressure = this.#pressure();
    const before = this.load.concurrency;
    const concurrency = pressure
      ? Math.ceil(before / 2)
      : Math.min(this.#most, before + Math.ceil(this.#most / STEPS_UP));
    this.load = { concurrency, pressure };
    this.#checkedAt = performance.now();
    this.#delays.reset();
    this.#attempts /= 2;
    this.#errors /= 2;
    this.#hasNewErrors = false;
    if (concurrency === before) return;
    this.#queue.throttle(concurrency < this.#most ? concurrency : null);
    this.#changed(this.load);
  }

  #pressure(): Pressure | undefined {
    const { eventLoopDelayMs, memory, errorRate, checkEveryMs } = this.#thresholds;
    // The monitor misses a block that ends as this timer fires, and gives whole gaps between its own ticks.
    const lateMs = performance.now() - this.#checkedAt - checkEveryMs;
    if (Math.max(lateMs, this.#delays.max / 1e6 - RESOLUTION_MS) > eventLoopDelayMs) return 'event-loop';
    if (memory !== Infinity && memoryInUse() > memory) return 'memory';
    const isFailing =
      this.#hasNewErrors && this.#attempts >= MIN_ATTEMPTS && this.#errors > errorRate * this.#attempts;
    return isFailing ? 'errors' : undefined;
  }
}

/** The larger share: of the heap's limit, or of the container's. */
function memoryInUse(): number {
  const heap = getHeapStatistics();
  return Math.max(
    heap.used_heap_size / heap.heap_size_limit,
    process.memoryUsage.rss() / (process.constrainedMemory() || Infinity),
  );
}
