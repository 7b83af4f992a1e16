// One experiment: its variants, the evidence so far, and the way to stop it.

import { actionButton } from "../actions.js";
import { call } from "../api.js";
import { chart, painted, resolved } from "../charts.js";
import { h } from "../dom.js";
import { count, moment, percent, signedPercent } from "../format.js";
import { noted, records } from "../records.js";
import { defaultWords, joined } from "../rules/words.js";
import { badge, card, confirm, notice } from "../widgets.js";
import { FIGURES, meaning, METRICS } from "./metrics.js";

const TONES = { better: "good", worse: "bad", skewed: "warn" };

export function experimentCard(experiment, onstop) {
  const { name, running, placements, metric, results, split, summary, warnings, stop_reason } = experiment;

  async function stop() {
    const effect = "Its users go back to the usual lists. Its results become final, and it cannot be started again.";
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
  const figures = Object.values(FIGURES).map((figure) => [figure.title, meaning(figure)]);
  return card(
    { title: name, lead, actions },
    notice(tone, split.skewed ? "Skewed split." : "", summary),
    stop_reason && notice("plain", "Stopped by a change of model.", stop_reason),
    warnings.map((warning) => notice("warn", "Note.", warning)),
    records(
      `Variants of ${name}`,
      ["Variant", "Users", ...figures, "Verdict"],
      results.map((result, number) => resultRow(result, experiment.variants[number], metric)),
    ),
    liftChart(results, metric),
  );
}

function resultRow(result, variant, deciding) {
  const { users, share, expected_share, metrics, verdict } = result;
  const estimate = ([key, { format, outcome }]) => {
    const { value, low, high } = metrics[key];
    if (variant.holdout && !outcome && !value) return format(null);
    const figure = key === deciding ? h("strong.deciding", null, format(value)) : format(value);
    return noted(figure, low == null ? "no interval" : `${format(low)} to ${format(high)}`);
  };
  return [
    noted(variant.name, settings(variant, result)),
    noted(count(users), [percent(share), h("br"), `planned ${percent(expected_share)}`]),
    ...Object.entries(FIGURES).map(estimate),
    badge(verdict.replace("_", " "), TONES[verdict]),
  ];
}

function settings({ holdout, strategy, model_version, lambda, options }, { overridden, lists }) {
  const defaults = Object.entries({ lambda, ...options }).map(([name, value]) => {
    const words = value != null && defaultWords(name, value);
    return words && [words, overridden[name] && ` (overridden in ${percent(overridden[name] / lists)} of lists)`];
  });
  const kind = [holdout && "No list", strategy && "Bestsellers", model_version && `Model ${model_version}`];
  const changes = [...kind, ...defaults].filter(Boolean);
  return changes.length ? joined(changes, " · ") : "The defaults";
}

/** Each variant's interval for its lift over the control. One that clears zero is a finding. */
function liftChart(results, metric) {
  const lifts = results
    .map((result) => ({ name: result.variant, ...result.metrics[metric] }))
    .filter(({ lift_low, lift_high }) => lift_low != null && lift_high != null);
  if (!lifts.length) return null;
  const [what, { outcome }] = [METRICS[metric].title.toLowerCase(), METRICS[metric]];
  const title = `${outcome ? "Lift in" : "Change in credited"} ${what} over the control, with its 95% interval`;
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
