import type { VNode } from 'preact';
import type { Box, Drawing, Place } from '../../wire.js';
import { link } from '../address.js';
import { sum, whole } from '../format.js';

const [BOX_WIDTH, BOX_HEIGHT, JOIN_WIDTH, GAP, ROW_HEIGHT] = [156, 50, 10, 44, 64];

function Node({ box }: { box: Box }): VNode {
  if (box.kind === 'join') return <span class="join" />;
  if (box.kind === 'more')
    return (
      <div class="step">
        <strong>{whole(box.count)} more</strong>
        <span>{whole(box.done)} done</span>
      </div>
    );
  return (
    <a class={`step is-${box.status}`} href={link(`jobs/${box.jobId}`)} title={box.name}>
      <strong>{box.name}</strong>
      <span>{box.status}</span>
    </a>
  );
}

export function Graph({ drawing: { columns, edges } }: { drawing: Drawing }): VNode {
  const widths = columns.map((boxes) =>
    boxes.every(({ kind }) => kind === 'join') ? JOIN_WIDTH : BOX_WIDTH,
  );
  const left = (column: number): number => sum(widths.slice(0, column)) + column * GAP;
  const height = Math.max(1, ...columns.map(({ length }) => length)) * ROW_HEIGHT;
  const width = Math.max(0, left(columns.length) - GAP);
  const middle = ([column, row]: Place): number =>
    height / 2 + (row - ((columns[column]?.length ?? 0) - 1) / 2) * ROW_HEIGHT;
  const curve = ([from, to]: Drawing['edges'][number]): string => {
    const isJoin = columns[from[0]]?.[from[1]]?.kind === 'join';
    const [start, end] = [left(from[0]) + (isJoin ? JOIN_WIDTH : BOX_WIDTH), left(to[0])];
    const bend = end - GAP / 2;
    return `M${start} ${middle(from)}H${end - GAP}C${bend} ${middle(from)} ${bend} ${middle(to)} ${end} ${middle(to)}`;
  };
  return (
    <div class="scroll canvas">
      <div class="graph" style={{ width: `${width}px`, height: `${height}px` }}>
        <svg width={width} height={height} aria-hidden="true">
          <path d={edges.map(curve).join('')} />
        </svg>
        {columns.map((boxes, column) =>
          boxes.map((box, row) => (
            <div
              key={`${column} ${row}`}
              style={{
                left: `${left(column)}px`,
                top: `${middle([column, row]) - BOX_HEIGHT / 2}px`,
                width: `${widths[column]}px`,
                height: `${BOX_HEIGHT}px`,
              }}
            >
              <Node box={box} />
            </div>
          )),
        )}
      </div>
    </div>
  );
}
