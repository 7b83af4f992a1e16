// One model's evaluation.

import { axisTitle, chart, painted } from "../charts.js";
import { h } from "../dom.js";
import { count, decimal, short } from "../format.js";
import { card, empty, figures, notice, table } from "../widgets.js";

const RECALL = "recall@50";
const DIVERSITY = "diversity@50";

/** A metric of the whole pipeline, as {value, error}. */
export const headline = (report, metric) => report?.rows.find((row) => row.name === "polyrec")?.metrics[metric];

export function reportView(report) {
  const { gate, data, interests } = report;
  const figure = (name, metric) => [name, decimal(headline(report, metric)?.value), noise(headline(report, metric))];
  return [
    gate.passed ? notice("good", "Gate passed.", gate.reason) : notice("bad", "Gate failed.", gate.reason),
    report.notes.map((note) => notice("warn", "Note.", note)),
    figures(
      figure("Recall@50", RECALL),
      figure("NDCG@10", "ndcg@10"),
      ["Suggested lambda", short(report.suggested_lambda), "costs under 2% of recall"],
      ["Interests", count(interests?.count), interests && `mean cosine ${short(interests.mean_cosine)}`],
      ["Events", count(data.events), `of ${count(data.users)} users`],
    ),
    h("div.columns", null, curveCard(report), historyCard(report.by_history)),
    card(
      {
        title: "Beside the baselines",
        lead: `${count(report.test_users)} held-out users, at lambda 0. ± is one standard error.`,
      },
      metricsTable("Baselines", report.rows),
    ),
    coldCard(report.cold),
  ];
}

const noise = (metric) => (metric?.error ? `± ${decimal(metric.error)}` : null);
const unmeasured = () => empty("Not measured", "There was too little data to hold some out.");

function metricsTable(label, rows) {
  if (!rows.length) return unmeasured();
  const names = Object.keys(rows[0].metrics);
  const cell = (metric) => [decimal(metric.value), " ", h("small", null, noise(metric))];
  const columns = ["", ...names.map((name) => name.replace("_", " "))];
  return table(
    label,
    columns,
    rows.map((row) => [row.name, ...names.map((name) => cell(row.metrics[name]))]),
  );
}

function curveCard({ curve, suggested_lambda }) {
  const title = "Accuracy against diversity";
  if (!curve.length) return card({ title }, unmeasured());
  const point = ({ name, metrics }) => ({ name, x: metrics[DIVERSITY].value, y: metrics[RECALL].value });
  const steps = curve.map((step) => ({ ...step, name: `lambda ${short(step.lambda)}` }));
  const suggested = steps.filter((step) => step.lambda === suggested_lambda);
  const label = ({ raw }) => `${raw.name}: recall ${decimal(raw.y)}, diversity ${decimal(raw.x)}`;
  const configure = () => ({
    type: "scatter",
    data: {
      datasets: [
        {
          label: `Suggested: lambda ${short(suggested_lambda)}`,
          data: suggested.map(point),
          pointRadius: 7,
          ...painted(2),
        },
        { label: "Measured lambdas", data: steps.map(point), showLine: true, borderWidth: 2, ...painted(0) },
      ],
    },
    options: {
      clip: false,
      interaction: { mode: "nearest", intersect: false },
      scales: { x: axisTitle("Diversity@50"), y: axisTitle("Recall@50") },
      plugins: { tooltip: { callbacks: { label } } },
    },
  });
  return card(
    { title, lead: "Each point is one lambda. Requests that give none use the suggested one." },
    chart(title, configure),
    h("details", null, h("summary", null, "Figures for each lambda"), metricsTable(title, steps)),
  );
}

function historyCard(groups) {
  const title = "Recall by history length";
  const measured = groups.filter((group) => group.rows.length);
  if (!measured.length) return card({ title }, unmeasured());
  const names = measured[0].rows.map((row) => row.name);
  const recall = (group, name) => group.rows.find((row) => row.name === name)?.metrics[RECALL].value;
  const bars = (name, number) => ({
    label: name,
    data: measured.map((group) => recall(group, name)),
    ...painted(number),
  });
  const configure = () => ({
    type: "bar",
    data: {
      labels: measured.map((group) => [`${group.name} events`, `n = ${count(group.users)}`]),
      datasets: names.map(bars),
    },
    options: { borderRadius: 3, scales: { x: { grid: { display: false } }, y: axisTitle("Recall@50") } },
  });
  const rows = measured.map((group) => [
    group.name,
    count(group.users),
    ...names.map((name) => decimal(recall(group, name))),
  ]);
  return card(
    { title, lead: "Held-out users, by how many events the model was given." },
    chart(title, configure),
    h(
      "details",
      null,
      h("summary", null, "Figures for each length"),
      table(title, ["Events", "users", ...names], rows),
    ),
  );
}

function coldCard(cold) {
  const title = "Cold start";
  if (!cold)
    return card({ title }, empty("Not measured", "No newcomer in the test chose an item that is listed now."));
  const lead = `${count(cold.users)} users, given their attributes and no history.`;
  return card({ title, lead }, metricsTable(title, cold.rows));
}
