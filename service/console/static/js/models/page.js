import { actionButton } from "../actions.js";
import { call } from "../api.js";
import { h } from "../dom.js";
import { count, decimal, moment } from "../format.js";
import { liveView } from "../live.js";
import { records } from "../records.js";
import { badge, card, confirm, empty, notice, page } from "../widgets.js";
import { reportView } from "./report.js";

const POLL_MS = 5000;
const ACCURACY = /^(recall|ndcg)@/;

export function render(parameters) {
  let drawn = null; // the reply on show, as text

  const view = liveView(async () => {
    drawn = null;
    const state = await call("GET", "models");
    const wanted = parameters.get("version") ?? state.serving;
    const content = [standing(state), versions(state, wanted, switchTo), await details(state, wanted)];
    drawn = JSON.stringify(state);
    return content;
  });

  /** The request names the version that the dialog did, so a page left open cannot serve another. */
  async function switchTo({ version, report }, action, path, stopped) {
    const agreed = await confirm(
      `Serve ${version}?`,
      action,
      h("p", null, "Every worker loads this model and then switches to it. No request is dropped."),
      report?.gate?.passed === false && notice("bad", "It failed the gate.", report.gate.reason),
      stopped.map((name) => notice("warn", `This stops the experiment ${name}.`, "Its results stay.")),
    );
    if (!agreed) return null;
    const { live } = await call("POST", path, { query: { version } }).finally(view.refresh);
    return `${live} is live.`;
  }

  // Drawing only what is news keeps the focus and the opened tables. A failed poll waits for the next.
  const timer = setInterval(async () => {
    if (!view.element.isConnected) return clearInterval(timer);
    if (document.hidden || !drawn) return;
    const state = await call("GET", "models").catch(() => null);
    if (state && JSON.stringify(state) !== drawn) view.refresh();
  }, POLL_MS);

  view.refresh();
  return page({ title: "Models", lead: "How good each model is, and which one is serving." }, view.element);
}

const find = ({ models }, version) => models.find((model) => model.version === version);

function standing(state) {
  const { live, serving, rolled_back } = state;
  if (live === serving) {
    return rolled_back && notice("plain", "Rolled back.", `Training replaces ${live} only with a model that beats it.`);
  }
  const problem = find(state, live)?.problem;
  return problem
    ? notice("bad", `${serving} is serving in place of ${live}.`, problem)
    : notice("warn", `${serving} is still serving.`, `${live} is not loaded yet. If this lasts, see the server's log.`);
}

function versions(state, shown, switchTo) {
  const newestFirst = state.models.toReversed();
  const own = (model) => model.report?.rows?.[0]?.metrics ?? {};
  const metrics = Object.keys(newestFirst.map(own).find((each) => Object.keys(each).length) ?? {}).filter((name) =>
    ACCURACY.test(name),
  );

  function row(model) {
    const { version, report, problem, would_stop } = model;
    const link = h("a", { href: `#models?${new URLSearchParams({ version })}` }, version);
    const promote = () => switchTo(model, "Promote", "models/promote", would_stop);
    return [
      [version === shown ? version : link, badges(model, state).map((mark) => [" ", mark])],
      moment(model.created_at),
      model.encoder,
      count(model.items),
      ...metrics.map((name) => decimal(own(model)[name]?.value)),
      report?.gate && (report.gate.passed ? badge("passed", "good") : badge("failed", "bad")),
      !model.live && !problem && actionButton("Promote", promote, ".small", `Promote ${version}`),
    ];
  }

  const previous = find(state, state.previous);
  const rollBack = () => switchTo(previous, "Roll back", "models/rollback", state.rollback_would_stop);
  const columns = ["Version", "Trained", "Encoder", "Items", ...metrics, "Gate", "Action"];
  return card(
    { title: "Versions", actions: previous && !previous.problem && actionButton("Roll back", rollBack) },
    records("Versions", columns, newestFirst.map(row)),
  );
}

function badges({ version, live, previous, problem }, { serving }) {
  const marks = [
    version === serving && badge(live ? "live" : "serving", "good"),
    live && version !== serving && badge("not loaded", "warn"),
    previous && badge("previous"),
    problem && badge("damaged", "bad"),
  ];
  return marks.filter(Boolean);
}

function details(state, version) {
  const model = find(state, version);
  if (!model) return empty(`There is no version ${version}`, "It may have been pruned. Pick one from the list.");
  return model.report ? reportView(version) : empty(`${version} has no report`, model.problem);
}
