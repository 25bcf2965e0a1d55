import type { RunInfo } from '../workflows/run-info.js';
import type { Box, Drawing, Place } from './wire.js';

const MAX_ROWS = 10;
const MAX_COLUMNS = 200;
/** Of a column that is too tall, these are drawn first. */
const URGENT: readonly (string | undefined)[] = ['reserved', 'failed'];

/** Lays a run out from left to right, each node one column past the last that it waits for. */
export function draw({ steps, joins }: Pick<RunInfo, 'steps' | 'joins'>): Drawing {
  const nexts = [...steps, ...joins].map(({ next }) => next);
  const layers = layersOf(nexts);
  const places = new Map<number, Place>();
  const urgency = (node: number): number => URGENT.indexOf(steps[node]?.status);
  const columns = layers.slice(0, MAX_COLUMNS).map((layer, column): Box[] => {
    const isTall = layer.length > MAX_ROWS;
    const nodes = isTall ? layer.toSorted((a, b) => urgency(b) - urgency(a)) : layer;
    const hidden = isTall ? nodes.splice(MAX_ROWS - 1) : [];
    for (const [row, node] of nodes.entries()) places.set(node, [column, row]);
    for (const node of hidden) places.set(node, [column, nodes.length]);
    const boxes = nodes.map((node): Box => {
      const step = steps[node];
      return step
        ? { kind: 'step', name: step.name, status: step.status, jobId: step.jobId }
        : { kind: 'join' };
    });
    const done = hidden.filter((node) => steps[node]?.status === 'done').length;
    return isTall ? [...boxes, { kind: 'more', count: hidden.length, done }] : boxes;
  });

  const edges = new Map<string, Drawing['edges'][number]>();
  for (const [node, from] of places) {
    for (const next of nexts[node] ?? []) {
      const to = places.get(next);
      if (to) edges.set(`${from} ${to}`, [from, to]);
    }
  }
  return {
    columns,
    edges: [...edges.values()],
    undrawn: steps.filter((_, node) => !places.has(node)).length,
  };
}

function layersOf(nexts: readonly (readonly number[])[]): number[][] {
  const needs = new Map<number, number>();
  for (const node of nexts.flat()) needs.set(node, (needs.get(node) ?? 0) + 1);
  const isFreed = (node: number): boolean => needs.set(node, (needs.get(node) as number) - 1).get(node) === 0;
  const layers: number[][] = [];
  let layer = [...nexts.keys()].filter((node) => !needs.has(node));
  for (; layer.length > 0; layer = layer.flatMap((node) => nexts[node] ?? []).filter(isFreed))
    layers.push(layer);
  return layers;
}
