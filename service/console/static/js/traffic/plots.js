// The time series of /stats.

import { chart, painted } from "../charts.js";
import { count, milliseconds, moment, percent } from "../format.js";
import { card } from "../widgets.js";

const MAX_LINES = 8;
const DAY_SECONDS = 86_400;

// `columns` are the lines of the whole traffic; split traffic has a line per group, of `splitColumn`.
const PLOTS = [
  {
    title: "Requests",
    lead: "Lists served",
    format: count,
    columns: { requests: "all", degraded: "degraded" },
    splitColumn: "requests",
    whole: true,
  },
  {
    title: "Strategies",
    lead: "Lists by what they were based on",
    format: count,
    columns: { history: "history", cold_start: "cold start", popular: "popular" },
    whole: true,
    stacked: true,
  },
  {
    title: "Click-through",
    lead: "The share of lists that led to an event",
    format: percent,
    columns: { click_through: "all" },
    splitColumn: "click_through",
  },
  {
    title: "Catalogue coverage",
    lead: "The share of listed items that were shown",
    format: percent,
    columns: { coverage: "all" },
    splitColumn: "coverage",
  },
  {
    title: "Latency",
    lead: "Time to make a list",
    splitLead: "The 95th percentile of the time to make a list",
    format: milliseconds,
    columns: { latency_p50_ms: "median", latency_p95_ms: "p95", latency_p99_ms: "p99" },
    splitColumn: "latency_p95_ms",
  },
];

export function groupName(row, by) {
  if (row[by] == null) return "none";
  return by === "variant" ? `${row.experiment}: ${row.variant}` : row[by];
}

export function plots(whole, split) {
  return PLOTS.map((plot) => {
    const isSplit = split && plot.splitColumn;
    const lines = isSplit ? groupLines(split, plot.splitColumn) : columnLines(whole, plot.columns);
    const lead = `${(isSplit && plot.splitLead) || plot.lead}, per ${duration(whole.step_seconds)}.`;
    return card(
      { title: plot.title, lead },
      chart(`${plot.title} over time`, () => configuration(plot, whole, lines)),
    );
  });
}

const points = (rows, column) => rows.map((row) => ({ x: row.time, y: row[column] }));
const columnLines = ({ rows }, columns) =>
  Object.entries(columns).map(([column, label]) => ({ label, data: points(rows, column) }));

function groupLines({ rows, totals, by }, column) {
  const busiest = totals.toSorted((a, b) => b.requests - a.requests).slice(0, MAX_LINES);
  return busiest.map((total) => {
    const label = groupName(total, by);
    return {
      label,
      data: points(
        rows.filter((row) => groupName(row, by) === label),
        column,
      ),
    };
  });
}

function duration(seconds) {
  const units = [
    ["day", DAY_SECONDS],
    ["hour", 3600],
    ["minute", 60],
    ["second", 1],
  ];
  const [unit, size] = units.find(([, length]) => seconds % length === 0);
  return seconds === size ? unit : `${seconds / size} ${unit}s`;
}

function configuration({ format, stacked = false, whole }, stats, lines) {
  const times = stats.rows.map((row) => row.time);
  const withinTwoDays = times.length * stats.step_seconds <= 2 * DAY_SECONDS;
  const tick = (index) => (withinTwoDays ? moment(times[index]).slice(11, 16) : moment(times[index]).slice(0, 10));
  // A value with no neighbour has no line, so it needs a dot.
  const pointRadius = ({ dataset, dataIndex }) =>
    [-1, 1].every((side) => dataset.data[dataIndex + side]?.y == null) ? 3 : 0;
  return {
    type: stacked ? "bar" : "line",
    data: { labels: times, datasets: lines.map((line, number) => ({ ...line, ...painted(number), pointRadius })) },
    options: {
      elements: { line: { borderWidth: 2 } },
      interaction: { mode: "index", intersect: false },
      scales: {
        x: {
          stacked,
          grid: { display: false },
          ticks: { callback: tick, maxTicksLimit: 6, maxRotation: 0, autoSkipPadding: 16 },
        },
        y: {
          stacked,
          beginAtZero: true,
          ticks: { callback: format, maxTicksLimit: 6, precision: whole ? 0 : undefined },
        },
      },
      plugins: {
        legend: { display: lines.length > 1 },
        tooltip: {
          callbacks: {
            title: ([item]) => moment(item?.raw.x),
            label: ({ dataset, raw }) => `${dataset.label}: ${format(raw.y)}`,
          },
        },
      },
    },
  };
}
