import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import uPlot from 'uplot';

interface ChartProps {
  title: string;
  summary: string;
  at: number[];
  /** Each `tone` is a colour of the style sheet. */
  lines: { label: string; tone: string; values: (number | null)[] }[];
  format(value: number): string;
}

const HEIGHT = 150;
const TICK_MINUTES = [1, 2, 5, 10, 15, 30, 60, 120, 360, 720, 1440, 2880, 7200, 14_400, 21_600];
const CLOCK = new Intl.DateTimeFormat(undefined, { hour: '2-digit', minute: '2-digit', hourCycle: 'h23' });
const DAY = new Intl.DateTimeFormat(undefined, { month: 'short', day: 'numeric' });

function optionsOf({ lines, format }: ChartProps, element: HTMLElement): uPlot.Options {
  // Read at each draw, so the chart follows the theme.
  const colour = (name: string): string => {
    element.style.color = `var(--${name})`;
    return getComputedStyle(element).color;
  };
  const axis = { stroke: () => colour('muted'), font: '11px system-ui, sans-serif', ticks: { show: false } };
  return {
    width: element.clientWidth,
    height: HEIGHT,
    ms: 1,
    padding: [8, 12, 0, 0],
    cursor: { y: false, drag: { x: false }, points: { show: false } },
    legend: { markers: { width: 0, fill: (_, index) => `var(--${lines[index - 1]?.tone})` } },
    scales: { y: { range: (_, __, max) => [0, max > 0 ? max * 1.1 : 1] } },
    axes: [
      {
        ...axis,
        size: 24,
        space: 64,
        incrs: TICK_MINUTES.map((minutes) => minutes * 60_000),
        grid: { show: false },
        values: (_, ticks, __, ___, stepMs) =>
          ticks.map((at) => (stepMs < 86_400_000 ? CLOCK : DAY).format(at)),
      },
      {
        ...axis,
        size: 56,
        grid: { stroke: () => colour('line'), width: 1 },
        values: (_, ticks) => ticks.map(format),
      },
    ],
    series: [
      {},
      ...lines.map(
        ({ label, tone }, index): uPlot.Series => ({
          label,
          width: 1.5,
          stroke: () => colour(tone),
          fill: index > 0 ? undefined : () => colour(tone).replace(')', ', 0.12)'),
          spanGaps: true,
          points: { show: false },
          value: (plot, value, series, at) => {
            const shown = at === null ? plot.data[series]?.at(-1) : value;
            return typeof shown === 'number' ? format(shown) : '–';
          },
        }),
      ),
    ],
  };
}

export function Chart(props: ChartProps): VNode {
  const { title, summary, at, lines } = props;
  const holder = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(null);
  useEffect(() => {
    const element = holder.current as HTMLDivElement;
    const made = new uPlot(optionsOf(props, element), [[]], element);
    const sizes = new ResizeObserver(() => made.setSize({ width: element.clientWidth, height: HEIGHT }));
    sizes.observe(element);
    plot.current = made;
    return () => {
      sizes.disconnect();
      made.destroy();
    };
  }, []);
  useEffect(() => plot.current?.setData([at, ...lines.map(({ values }) => values)]));
  return (
    <section class="card chart">
      <h2>
        {title} <span class="muted">{summary}</span>
      </h2>
      <div ref={holder} role="img" aria-label={`${title}: ${summary}`} />
    </section>
  );
}

export function Sparkline({ values }: { values: readonly number[] }): VNode {
  const max = Math.max(1, ...values);
  const points = values.map((value, index) => `${index},${(23 - (value / max) * 22).toFixed(1)}`).join(' ');
  return (
    <svg
      class="spark"
      viewBox={`0 0 ${Math.max(1, values.length - 1)} 24`}
      preserveAspectRatio="none"
      aria-hidden="true"
    >
      <polyline points={points} />
    </svg>
  );
}
