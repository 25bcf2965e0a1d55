import { PluginError } from '../errors.js';
import { checkFunction, checkName, checkNames, checkObject } from '../values/checks.js';
import { callbackFailed, type Events } from './events.js';
import type { Queue } from './queue.js';

/** The JobMap of a plugin that fits every queue. */
// biome-ignore lint/suspicious/noExplicitAny: no other type is at once a part and a whole of every JobMap
export type AnyJobs = any;

/** What a worker is about to ask for. */
export interface ReserveContext {
  /** How many jobs. */
  readonly limit: number;
  /** How many it is running. */
  readonly running: number;
  readonly queues: readonly string[];
}

/** Extends a queue through its public methods. `Api` is what `queue.use` returns. */
export interface Plugin<Api = unknown, Jobs = AnyJobs> {
  /** Unique within a queue. */
  readonly name: string;
  /** Plugins that are set up and started before this one, and stopped after it. */
  readonly dependsOn?: readonly string[];
  /** Adds listeners and middleware. Called once, at once. */
  setup(queue: Queue<Jobs>): Api;
  /** Called once the queue has connected. Its first call waits for this, and fails with it. */
  start?(): Promise<void> | void;
  /** Called by `close`, after the workers have stopped and while the queue can still be used. */
  stop?(): Promise<void> | void;
  /** Called before a worker asks for jobs. `false` skips this time; a number lowers the limit. */
  // biome-ignore lint/suspicious/noConfusingVoidType: a hook that only watches returns nothing
  beforeReserve?(context: ReserveContext): Promise<number | boolean | void> | number | boolean | void;
}

/** A queue's plugins, in dependency order. */
export class Plugins {
  readonly #events: Events;
  readonly #plugins: Plugin[] = [];
  #started = 0;
  #gatesReserves = false;

  constructor(events: Events) {
    this.#events = events;
  }

  get haveUnstarted(): boolean {
    return this.#started < this.#plugins.length;
  }

  get gateReserves(): boolean {
    return this.#gatesReserves;
  }

  /** Sets up plugins, each after those it depends on, and gives the last one's API. */
  install(plugins: readonly Plugin[], queue: unknown): unknown {
    let api: unknown;
    for (const plugin of inOrder(plugins, this.#plugins)) {
      const index = this.#plugins.push(plugin) - 1;
      try {
        api = plugin.setup(queue as Queue<AnyJobs>);
      } catch (error) {
        this.#plugins.splice(index, 1);
        throw error;
      }
      this.#gatesReserves ||= plugin.beforeReserve !== undefined;
    }
    return api;
  }

  /** Starts those that have not started. Calls must not overlap. */
  async start(): Promise<void> {
    for (; this.haveUnstarted; this.#started++) {
      const plugin = this.#plugins[this.#started] as Plugin;
      try {
        await plugin.start?.();
      } catch (error) {
        throw callbackFailed(`The "start" of plugin "${plugin.name}"`, error);
      }
    }
  }

  async stop(): Promise<void> {
    for (const plugin of this.#plugins.slice(0, this.#started).reverse()) {
      try {
        await plugin.stop?.();
      } catch (error) {
        this.#events.report(callbackFailed(`The "stop" of plugin "${plugin.name}"`, error));
      }
    }
  }

  /** How many of the jobs the plugins let a worker ask for. A hook that throws allows none. */
  async allowance(context: ReserveContext): Promise<number> {
    let { limit } = context;
    for (const plugin of this.#plugins.slice(0, this.#started)) {
      try {
        const answer = await plugin.beforeReserve?.({ ...context, limit });
        if (typeof answer === 'number') limit = Math.min(limit, Math.floor(answer));
        if (answer === false || !(limit > 0)) return 0;
      } catch (error) {
        this.#events.report(callbackFailed(`The "beforeReserve" of plugin "${plugin.name}"`, error));
        return 0;
      }
    }
    return limit;
  }
}

function inOrder(added: readonly Plugin[], installed: readonly Plugin[]): Plugin[] {
  const byName = new Map(installed.map((plugin) => [plugin.name, plugin]));
  for (const plugin of added) {
    checkPlugin(plugin);
    if (byName.has(plugin.name))
      throw new PluginError('PLUGIN_DUPLICATE', `The plugin "${plugin.name}" is given twice.`);
    byName.set(plugin.name, plugin);
  }
  const ordered = new Set(installed);
  const visit = (plugin: Plugin, path: readonly string[]): void => {
    if (ordered.has(plugin)) return;
    const trail = [...path, plugin.name];
    if (path.includes(plugin.name)) {
      throw new PluginError(
        'PLUGIN_CYCLE',
        `Plugins depend on each other in a circle: ${trail.join(' → ')}.`,
      );
    }
    for (const name of plugin.dependsOn ?? []) {
      const dependency = byName.get(name);
      if (!dependency) {
        throw new PluginError(
          'PLUGIN_MISSING',
          `The plugin "${plugin.name}" needs the plugin "${name}". Add that too.`,
        );
      }
      visit(dependency, trail);
    }
    ordered.add(plugin);
  };
  for (const plugin of added) visit(plugin, []);
  return [...ordered].slice(installed.length);
}

function checkPlugin(plugin: Plugin): void {
  checkObject('"plugins"', plugin);
  checkName('plugin.name', plugin.name);
  checkNames('plugin.dependsOn', plugin.dependsOn ?? []);
  checkFunction('plugin.setup', plugin.setup);
  for (const hook of ['start', 'stop', 'beforeReserve'] as const) {
    if (plugin[hook] !== undefined) checkFunction(`plugin.${hook}`, plugin[hook]);
  }
}
