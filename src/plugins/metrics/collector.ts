import { OptionError } from '../../errors.js';
import { type Depth, Depths } from './depths.js';
import { type Sample, Tally } from './tally.js';

/** A prom-client `Registry`. */
export interface MetricsRegistry {
  registerMetric(metric: never): void;
  getSingleMetric(name: string): unknown;
}

export interface Settings {
  readonly prefix: string;
  readonly buckets: readonly number[];
  readonly maxSeries: number;
}

const COUNTERS = {
  added: 'Jobs added.',
  completed: 'Jobs done.',
  retried: 'Failed attempts whose job will be tried again.',
  failed: 'Jobs failed for good.',
  cancelled: 'Jobs cancelled.',
  recovered: 'Jobs taken back from a worker that is gone or overdue.',
} as const;

const HISTOGRAMS = {
  duration: 'How long attempts ran.',
  wait: 'How long jobs had been due when a worker took them.',
} as const;

/** The metrics of one prefix in one registry. All queue objects that name the two share them. */
export class Collector {
  readonly tally: Tally;
  readonly depths = new Depths();
  readonly #settings: Settings;
  readonly #registry: MetricsRegistry;

  static of(registry: MetricsRegistry, settings: Settings): Collector {
    const name = `${settings.prefix}jobs`;
    const registered = registry.getSingleMetric(name) as { collector?: Collector } | undefined;
    if (!registered) return new Collector(registry, settings);
    const { collector } = registered;
    if (collector instanceof Collector && JSON.stringify(collector.#settings) === JSON.stringify(settings))
      return collector;
    throw new OptionError(
      `This registry has "${name}" already. Give the same "buckets" and "maxSeries" for all queues, or another "prefix".`,
    );
  }

  private constructor(registry: MetricsRegistry, settings: Settings) {
    this.#registry = registry;
    this.#settings = settings;
    this.tally = new Tally(settings.buckets, settings.maxSeries);

    this.#gauge('jobs', 'Jobs in the store, by status.', ({ queue, counts }) =>
      Object.entries(counts ?? {}).map(([status, value]) => ({ labels: { queue, status }, value })),
    );
    this.#gauge(
      'oldest_waiting_seconds',
      'How long the oldest waiting job has been due.',
      ({ queue, oldestWaitMs }) =>
        oldestWaitMs === undefined ? [] : [{ labels: { queue }, value: oldestWaitMs / 1000 }],
    );
    this.#gauge('store_up', 'Whether the store answered this scrape.', ({ queue, counts }) => [
      { labels: { queue }, value: counts ? 1 : 0 },
    ]);
    for (const [key, help] of Object.entries(COUNTERS) as [keyof typeof COUNTERS, string][]) {
      this.#register(`jobs_${key}_total`, 'counter', help, () =>
        this.tally.all().map((series) => ({ labels: series.labels, value: series[key] })),
      );
    }
    for (const [key, help] of Object.entries(HISTOGRAMS) as [keyof typeof HISTOGRAMS, string][]) {
      this.#register(`job_${key}_seconds`, 'histogram', help, (name) =>
        this.tally.all().flatMap((series) => series[key].samples(name, series.labels)),
      );
    }
  }

  #gauge(suffix: string, help: string, samplesOf: (depth: Depth) => Sample[]): void {
    this.#register(suffix, 'gauge', help, async () => (await this.depths.read()).flatMap(samplesOf));
  }

  #register(
    suffix: string,
    type: string,
    help: string,
    collect: (name: string) => Promise<Sample[]> | Sample[],
  ): void {
    // The processes of a cluster each count their own jobs, but all read the same store.
    const aggregator = type === 'gauge' ? 'max' : 'sum';
    const metric = {
      // An OpenMetrics registry changes this.
      name: this.#settings.prefix + suffix,
      help,
      type,
      aggregator,
      collector: this,
      reset: () => this.tally.reset(),
      get: async (): Promise<object> => ({
        name: metric.name,
        help,
        type,
        aggregator,
        values: await collect(metric.name),
      }),
    };
    this.#registry.registerMetric(metric as never);
  }
}
