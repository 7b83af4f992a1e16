import { actionButton } from "../actions.js";
import { call, send } from "../api.js";
import { download, h } from "../dom.js";
import { count, milliseconds, percent } from "../format.js";
import { keepFresh, liveView } from "../live.js";
import { button, card, empty, field, figures, page, select, table } from "../widgets.js";
import { groupName, plots } from "./plots.js";

const RANGES = [
  ["now-1h", "Last hour"],
  ["now-24h", "Last 24 hours"],
  ["now-7d", "Last 7 days"],
  ["now-30d", "Last 30 days"],
  ["now-365d", "Last year"],
];
const DIMENSIONS = [
  ["", "Nothing"],
  ["placement", "Placement"],
  ["strategy", "Strategy"],
  ["model_version", "Model version"],
  ["variant", "Variant"],
];

export function render() {
  const query = { from: "now-24h", by: "" };

  const view = liveView(async () => {
    const [whole, split] = await Promise.all([
      call("GET", "stats", { query: { from: query.from } }),
      query.by ? call("GET", "stats", { query }) : null,
    ]);
    const [total] = whole.totals;
    if (!total?.requests) {
      const hint =
        "Lists show here seconds after they are served. Previews, such as the playground's, are not counted.";
      return empty("No traffic in this period", hint);
    }
    const [requests, ...others] = plots(whole, split);
    return [totals(total), requests, split && groupTable(split), h("div.columns", null, others)];
  });

  function choice(label, name, options) {
    const choose = (value) => {
      query[name] = value;
      view.refresh();
    };
    return field(label, select(options, query[name], choose));
  }

  async function save() {
    const response = await send("GET", "stats", { query: { ...query, format: "csv" } });
    download("polyrec-traffic.csv", await response.blob());
  }

  keepFresh(view);
  const actions = [
    choice("Period", "from", RANGES),
    choice("Split by", "by", DIMENSIONS),
    button("Refresh", view.refresh),
    actionButton("Download CSV", save),
  ];
  return page(
    { title: "Traffic", lead: "The lists that were served and what came of them. Times are in UTC.", actions },
    view.element,
  );
}

function totals(total) {
  return figures(
    ["Requests", count(total.requests), `${count(total.degraded)} degraded`],
    ["Median latency", milliseconds(total.latency_p50_ms), `p99 ${milliseconds(total.latency_p99_ms)}`],
    ["Click-through", percent(total.click_through), `${count(total.clicked_lists)} lists led to an event`],
    ["Purchases", count(total.purchases), `of ${count(total.clicks)} events`],
    ["Coverage", percent(total.coverage), `${count(total.distinct_items)} items shown`],
  );
}

function groupTable({ by, totals }) {
  const name = new Map(DIMENSIONS).get(by);
  const title = `By ${name.toLowerCase()}`;
  const rows = totals.map((row) => [
    groupName(row, by),
    count(row.requests),
    milliseconds(row.latency_p95_ms),
    percent(row.click_through),
    count(row.purchases),
    percent(row.coverage),
  ]);
  return card(
    { title },
    table(title, [name, "Requests", "Latency p95", "Click-through", "Purchases", "Coverage"], rows),
  );
}
