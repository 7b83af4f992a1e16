import { actionButton } from "../actions.js";
import { call, send } from "../api.js";
import { download, h } from "../dom.js";
import { count, milliseconds, moment, percent } from "../format.js";
import { keepFresh, liveView } from "../live.js";
import { money, noted, records } from "../records.js";
import { button, card, empty, field, figures, page, select } from "../widgets.js";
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

export function render(parameters) {
  const chosen = (name, options, usual) => (new Map(options).has(parameters.get(name)) ? parameters.get(name) : usual);
  const query = { from: chosen("from", RANGES, "now-24h"), by: chosen("by", DIMENSIONS, "") };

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
    const range = `From ${moment(whole.from)} until now: the period is widened to whole steps.`;
    return [
      h("p.muted", null, range, " The last step is still under way, and is drawn hollow."),
      totals(total),
      split && groupTable(split),
      h("div.columns", null, plots(whole, split)),
      whole.new_items.listed > 0 && newItems(total, whole.new_items),
    ];
  });

  function choice(label, name, options) {
    const choose = (value) => {
      query[name] = value;
      history.replaceState(null, "", `#traffic?${new URLSearchParams(query)}`);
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
  const lead = "The lists that were served, and what is credited to them. Only an experiment shows what they add.";
  return page({ title: "Traffic", lead, actions }, view.element);
}

function totals(total) {
  return figures(
    ["Requests", count(total.requests), `${count(total.degraded)} degraded`],
    ["Median latency", milliseconds(total.latency_p50_ms), `p99 ${milliseconds(total.latency_p99_ms)}`],
    ["Click-through", percent(total.click_through), `${count(total.clicked_lists)} lists led to an event`],
    ["Credited purchases", count(total.purchases), `of ${count(total.clicks)} events`],
    ["Credited revenue", money(total.revenue), "the value of those purchases"],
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
    money(row.revenue),
    percent(row.coverage),
  ]);
  const credited = ["Click-through", "Purchases", "Revenue"].map((figure) => [figure, "credited"]);
  return card({ title }, records(title, [name, "Requests", "Latency p95", ...credited, "Coverage"], rows));
}

function newItems(total, { listed, never_shown, newest }) {
  const title = "New items";
  const share = (part, all) => percent(all ? part / all : null);
  const [shown, clicks] = [total.new_items_shown, total.new_item_clicks];
  const others = share(total.clicks - clicks, total.items_shown - shown);
  const rows = newest.map((item) => [
    item.title ? noted(item.title, item.item_id) : item.item_id,
    ...[item.shown, item.clicks, item.purchases].map(count),
  ]);
  return card(
    { title, lead: "Items added since the catalogue's first load." },
    figures(
      ["Listed", count(listed), `${count(never_shown)} never shown`],
      ["Shown", count(shown), `${share(shown, total.items_shown)} of all places`],
      ["Events per showing", share(clicks, shown), `${others} for other items`],
      ["Credited purchases", count(total.new_item_purchases), `of ${count(clicks)} events`],
    ),
    h(
      "details",
      null,
      h("summary", null, `The newest ${count(newest.length)}, since they were added`),
      records(title, ["Item", "Shown", "Events", "Purchases"], rows),
    ),
  );
}
