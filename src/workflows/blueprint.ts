import { OptionError } from '../errors.js';
import type { JobRequest } from '../queue/producer.js';
import type { Span } from '../store/job-data.js';
import { checkKeys, checkObject, wrong } from '../values/checks.js';
import type { Composition } from './composition.js';
import type { Wiring } from './node.js';

/** A step before it is stored. */
export interface Sketch {
  readonly name: string;
  readonly request: JobRequest & { name: string };
  /** The steps whose results it gets. */
  readonly reads: readonly Span[];
  readonly wiring: Wiring;
}

/** A workflow as a graph. Its nodes are numbered: first the steps, then the joins, which have no job. */
export interface Blueprint {
  readonly name: string;
  readonly isGraph: boolean;
  readonly steps: readonly Sketch[];
  readonly joins: readonly Wiring[];
}

const MAX_STEPS = 100_000;
const MAX_DEPTH = 100;
const CALLBACKS = { onComplete: 'always', onSuccess: 'success', onFailure: 'failure' } as const;

interface Vertex {
  readonly next: Vertex[];
  needs: number;
  readonly traits: Pick<Wiring, 'on' | 'isVerdict'>;
}

/** Turns a composition into a graph. Joins keep the number of edges linear: a group after a group has one between them. */
export function compose(composition: Composition<unknown>): Blueprint {
  const steps: (Omit<Sketch, 'wiring'> & { vertex: Vertex })[] = [];
  const joins: Vertex[] = [];
  const path = new Set<unknown>();
  let nested = 0;

  const vertexAfter = (before: readonly (Vertex | undefined)[], traits: Vertex['traits'] = {}): Vertex => {
    const vertex: Vertex = { next: [], needs: 0, traits };
    for (const other of new Set(before)) if (other?.next.push(vertex)) vertex.needs++;
    return vertex;
  };
  const join = (before: readonly (Vertex | undefined)[], traits?: Vertex['traits']): Vertex => {
    joins.push(vertexAfter(before, traits));
    return joins.at(-1) as Vertex;
  };
  const step = (item: unknown, reads: readonly Span[], vertex: Vertex): Vertex => {
    checkObject('A step', item);
    if ('unique' in item && item.unique !== undefined)
      throw new OptionError('A step of a workflow cannot be "unique".');
    const request = item as Sketch['request'];
    // A batch of the largest size still has room for its callbacks.
    const most = MAX_STEPS + (vertex.traits.on ? Object.keys(CALLBACKS).length : 0);
    if (steps.push({ name: request.name, request, reads, vertex }) > most) {
      throw new OptionError(
        `A workflow has at most ${MAX_STEPS} jobs. Split it, or give each job more work.`,
      );
    }
    return vertex;
  };
  /** Adds a part after `entry`, and gives the vertex that ends it. */
  const add = (part: unknown, entry: Vertex | undefined, reads: readonly Span[]): Vertex | undefined => {
    if (!isComposition(part)) return step(part, reads, vertexAfter([entry]));
    if (++nested > MAX_STEPS)
      throw new OptionError(`A workflow has at most ${MAX_STEPS} chains, groups and batches.`);
    if (path.has(part)) throw new OptionError('This workflow contains itself, which makes a cycle.');
    if (path.add(part).size > MAX_DEPTH) throw new OptionError(`A workflow nests at most ${MAX_DEPTH} deep.`);
    if (!Array.isArray(part.parts)) throw wrong('members', 'an array', part.parts);
    const first = steps.length;
    const soFar = (): readonly Span[] => extend(reads, first, steps.length);
    let exit = entry;
    if (part.kind === 'chain') for (const each of part.parts) exit = add(each, exit, soFar());
    else
      exit = join(
        part.parts.length > 0 ? Array.from(part.parts, (each) => add(each, entry, reads)) : [entry],
      );
    if (part.kind === 'batch') {
      checkKeys('The callbacks of a batch', part.callbacks, Object.keys(CALLBACKS));
      const [verdict, members] = [join([exit], { isVerdict: true }), extend([], first, steps.length)];
      const callbacks = Object.entries(CALLBACKS).map(([key, on]) => {
        const item = part.callbacks[key as keyof typeof CALLBACKS];
        return item === undefined ? undefined : step(item, members, vertexAfter([entry, verdict], { on }));
      });
      exit = join([exit, ...callbacks]);
    }
    path.delete(part);
    return exit;
  };

  if (!isComposition(composition))
    throw wrong('workflow', 'made by chain, group, batch or defineWorkflow', composition);
  add(composition, undefined, []);
  const numbers = new Map(
    [...steps.map(({ vertex }) => vertex), ...joins].map((vertex, index) => [vertex, index]),
  );
  const wiringOf = ({ next, needs, traits }: Vertex): Wiring => ({
    next: next.map((vertex) => numbers.get(vertex) as number),
    needs,
    ...traits,
  });
  return {
    name: composition.kind,
    isGraph: false,
    steps: steps.map(({ vertex, ...sketch }) => ({ ...sketch, wiring: wiringOf(vertex) })),
    joins: joins.map(wiringOf),
  };
}

/** The spans, and after them the steps from `from` up to `to`. */
export function extend(spans: readonly Span[], from: number, to: number): readonly Span[] {
  if (from === to) return spans;
  const last = spans.at(-1);
  return last?.[1] === from ? spans.with(-1, [last[0], to]) : [...spans, [from, to]];
}

function isComposition(part: unknown): part is Composition<unknown> {
  const kind = (part as Partial<Composition<unknown>> | null)?.kind;
  return kind === 'chain' || kind === 'group' || kind === 'batch';
}
