// One experiment: its variants, the evidence so far, and the way to stop it.

import { actionButton } from "../actions.js";
import { call } from "../api.js";
import { chart, painted, resolved } from "../charts.js";
import { h } from "../dom.js";
import { count, moment, percent, short, signedPercent } from "../format.js";
import { badge, card, confirm, notice, table } from "../widgets.js";

export const METRICS = {
  click_through: { title: "Click-through", format: percent },
  clicks_per_user: { title: "Clicks per user", format: short },
  conversion: { title: "Conversion", format: percent },
};
const TONES = { better: "good", worse: "bad", skewed: "warn" };

export function experimentCard(experiment, onstop) {
  const { name, running, placements, metric, results, split, summary } = experiment;

  async function stop() {
    const effect = "Its users go back to the usual lists. The results stay, but it cannot be started again.";
    if (!(await confirm(`Stop ${name}?`, "Stop", h("p", null, effect)))) return null;
    await call("DELETE", "experiments", { query: { name } });
    await onstop();
    return `${name} is stopped.`;
  }

  const period = `${moment(experiment.started_at)} to ${running ? "now" : moment(experiment.stopped_at)}`;
  const lead = `${period} · ${placements.join(", ") || "every placement"} · decided by ${METRICS[metric].title.toLowerCase()}`;
  const actions = running
    ? [badge("running", "good"), actionButton("Stop", stop, "", `Stop ${name}`)]
    : badge("stopped");
  const tone = results.map((result) => TONES[result.verdict]).find(Boolean) ?? "plain";
  const columns = ["Variant", "Users", ...Object.values(METRICS).map(({ title }) => title), "Verdict"];
  return card(
    { title: name, lead, actions },
    notice(tone, split.skewed ? "Skewed split." : "", summary),
    table(
      `Variants of ${name}`,
      columns,
      results.map((result) => resultRow(result, experiment)),
    ),
    liftChart(results, metric),
  );
}

function resultRow({ variant, users, share, expected_share, metrics, verdict }, experiment) {
  const stacked = (main, note) => [main, h("br"), h("small", null, note)];
  const estimate = ([key, { format }]) => {
    const { value, low, high } = metrics[key] ?? {};
    return stacked(format(value), low == null ? "no interval yet" : `${format(low)} to ${format(high)}`);
  };
  return [
    stacked(variant, settings(experiment.variants.find(({ name }) => name === variant))),
    stacked(count(users), `${percent(share)}, planned ${percent(expected_share)}`),
    ...Object.entries(METRICS).map(estimate),
    badge(verdict.replace("_", " "), TONES[verdict]),
  ];
}

function settings({ model_version, lambda, options }) {
  const changes = Object.entries({ model: model_version, lambda, ...options }).filter(([, value]) => value != null);
  const describe = ([name, value]) => (typeof value === "object" ? name : `${name} ${value}`);
  return changes.map(describe).join(", ") || "the defaults";
}

/** Each variant's interval for its lift over the control. One that clears zero is a finding. */
function liftChart(results, metric) {
  const lifts = results
    .map((result) => ({ name: result.variant, ...result.metrics[metric] }))
    .filter(({ lift_low, lift_high }) => lift_low != null && lift_high != null);
  if (!lifts.length) return null;
  const title = `Lift in ${METRICS[metric].title.toLowerCase()} over the control, with its 95% interval`;
  const reach = 1.1 * Math.max(0.01, ...lifts.flatMap((each) => [-each.lift_low, each.lift_high]));
  const describe = ({ name, lift, lift_low, lift_high }) =>
    `${name}: ${signedPercent(lift)} (${signedPercent(lift_low)} to ${signedPercent(lift_high)})`;
  const configure = () => ({
    type: "bar",
    data: {
      labels: lifts.map(({ name }) => name),
      datasets: [
        { type: "line", showLine: false, data: lifts.map(({ lift }) => lift), pointRadius: 7, ...painted(0) },
        { data: lifts.map((each) => [each.lift_low, each.lift_high]), barThickness: 4, ...painted(0) },
      ],
    },
    options: {
      indexAxis: "y",
      events: [],
      scales: {
        x: {
          suggestedMin: -Math.min(reach, 1),
          suggestedMax: reach,
          ticks: { callback: signedPercent, maxTicksLimit: 9, maxRotation: 0 },
          grid: { color: ({ tick }) => resolved(tick?.value === 0 ? "var(--muted)" : "var(--line)") },
        },
        y: { grid: { display: false } },
      },
      plugins: { legend: { display: false } },
    },
  });
  const view = chart(title, configure);
  view.style.height = `${40 + 36 * lifts.length}px`;
  return h(
    "div.stack.tight",
    null,
    h("div", null, h("h3", null, title), h("p.muted", null, lifts.map(describe).join("; "))),
    view,
  );
}
