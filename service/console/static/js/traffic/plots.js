// The time series of /stats.

import { chart, painted } from "../charts.js";
import { count, milliseconds, moment, percent } from "../format.js";
import { money } from "../records.js";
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
    title: "Credited revenue",
    lead: "The value of the purchases that lists led to",
    format: money,
    columns: { revenue: "all" },
    splitColumn: "revenue",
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
    const stats = isSplit ? split : whole;
    const lead = `${(isSplit && plot.splitLead) || plot.lead}, per ${duration(stats.step_seconds)}.`;
    return card(
      { title: plot.title, lead },
      chart(`${plot.title} over time`, () => configuration(plot, stats, lines)),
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
  const times = [...new Set(stats.rows.map((row) => row.time))];
  const withinTwoDays = times.length * stats.step_seconds <= 2 * DAY_SECONDS;
  const tick = (index) => (withinTwoDays ? moment(times[index]).slice(11, 16) : moment(times[index]).slice(0, 10));
  const last = times.length - 1;
  // The last step is unfinished. Joined to the line, it would look like a fall.
  const segment = { borderColor: ({ p1DataIndex }) => (p1DataIndex === last ? "transparent" : undefined) };
  // A value with no line to it needs a dot.
  const pointRadius = ({ dataset: { data }, dataIndex: at }) =>
    at === last || (data[at - 1]?.y == null && (data[at + 1]?.y == null || at + 1 === last)) ? 3 : 0;
  const dataset = (line, number) => {
    const { borderColor } = painted(number);
    const backgroundColor = times.map((_, at) => (at === last ? "transparent" : borderColor));
    return { ...line, borderColor, backgroundColor, borderWidth: stacked ? 1 : 2, pointRadius, segment };
  };
  return {
    type: stacked ? "bar" : "line",
    data: { labels: times, datasets: lines.map(dataset) },
    options: {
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
            title: ([item]) => moment(item?.raw.x) + (item?.dataIndex === last ? ", so far" : ""),
            label: ({ dataset, raw }) => `${dataset.label}: ${format(raw.y)}`,
          },
        },
      },
    },
  };
}
