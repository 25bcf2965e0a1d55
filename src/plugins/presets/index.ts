/**
 * Ready lists of plugins.
 *
 * @module jobmap/plugins/presets
 */
import type { AnyJobs, Plugin } from '../../queue/plugins.js';
import { checkKeys, checkObject } from '../../values/checks.js';
import { type AuditOptions, audit } from '../audit/index.js';
import { type BackpressureOptions, backpressure } from '../backpressure/index.js';
import { type CircuitBreakerOptions, circuitBreaker } from '../circuit-breaker/index.js';
import { type MetricsOptions, metrics } from '../metrics/index.js';
import { type OtelOptions, otel } from '../otel/index.js';
import { type TenancyOptions, tenancy } from '../tenancy/index.js';
import { type Histories, versions } from '../versions/index.js';

/** For one plugin of a preset: its options, a plugin of your own in its place, or `false` to leave it out. */
export type Override<Options, Jobs = AnyJobs> = Options | Plugin<unknown, Jobs> | false | undefined;

/** The overrides of {@link lite}. */
export interface LiteOptions<Jobs = AnyJobs> {
  backpressure?: Override<BackpressureOptions>;
  versions?: Override<Histories<Jobs>, Jobs>;
}

/** The overrides of {@link saas}. */
export interface SaasOptions<Jobs = AnyJobs> extends LiteOptions<Jobs> {
  /** Its `eachJob` is on, unless you turn it off. */
  circuitBreaker?: Override<CircuitBreakerOptions>;
  metrics?: Override<MetricsOptions>;
  /** Left out unless it is given, since only you know your tiers. */
  tenancy?: Override<TenancyOptions>;
}

/** The overrides of {@link enterprise}. */
export interface EnterpriseOptions<Jobs = AnyJobs> extends SaasOptions<Jobs> {
  otel?: Override<OtelOptions>;
  audit?: Override<AuditOptions>;
}

type Makers = Readonly<Record<string, (options: never) => Plugin | undefined>>;

const LITE: Makers = { backpressure, versions };
const SAAS: Makers = {
  ...LITE,
  circuitBreaker: (options?: CircuitBreakerOptions) =>
    circuitBreaker({ ...options, eachJob: options?.eachJob ?? true }),
  metrics,
  tenancy: (options?: TenancyOptions) => options && tenancy(options),
};
const ENTERPRISE: Makers = { ...SAAS, otel, audit };

/** Backpressure and versions. It needs no other package, and runs on every back end. */
export function lite<Jobs = AnyJobs>(overrides: LiteOptions<NoInfer<Jobs>> = {}): Plugin<unknown, Jobs>[] {
  return assemble('lite', LITE, overrides);
}

/** `lite`, with a circuit breaker for each job name, Prometheus metrics and tenancy. It needs cockatiel and prom-client. */
export function saas<Jobs = AnyJobs>(overrides: SaasOptions<NoInfer<Jobs>> = {}): Plugin<unknown, Jobs>[] {
  return assemble('saas', SAAS, overrides);
}

/** `saas`, with OpenTelemetry and the audit log. It also needs `@opentelemetry/api`, and a store. */
export function enterprise<Jobs = AnyJobs>(
  overrides: EnterpriseOptions<NoInfer<Jobs>> = {},
): Plugin<unknown, Jobs>[] {
  return assemble('enterprise', ENTERPRISE, overrides);
}

function assemble(preset: string, makers: Makers, overrides: object): Plugin[] {
  checkKeys(preset, overrides, Object.keys(makers));
  return Object.entries(makers).flatMap(([key, make]) => {
    const override = (overrides as Record<string, Partial<Plugin> | false | undefined>)[key];
    if (override === false) return [];
    if (override !== undefined) checkObject(`"${key}"`, override);
    return typeof override?.setup === 'function' ? (override as Plugin) : (make(override as never) ?? []);
  });
}
