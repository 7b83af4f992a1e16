import { actionButton } from "../actions.js";
import { call, send } from "../api.js";
import { download, h } from "../dom.js";
import { count, decimal, moment } from "../format.js";
import { liveView } from "../live.js";
import { badge, card, confirm, empty, notice, page, table } from "../widgets.js";
import { headline, reportView } from "./report.js";

export function render(parameters) {
  const view = liveView(async () => {
    const { live, previous, models } = await call("GET", "models");
    if (!models.length) return empty("No model yet", "Run ", h("code", null, "polyrec train"), " to make one.");
    const newestFirst = models.toSorted((a, b) => (b.created_at ?? "").localeCompare(a.created_at ?? ""));
    const find = (version) => models.find((model) => model.version === version);
    const shown = find(parameters.get("version")) ?? find(live) ?? newestFirst[0];
    const rollBack =
      previous && actionButton("Roll back", () => switchTo(find(previous), "Roll back", "models/rollback"));
    const columns = ["Version", "Trained", "Encoder", "Items", "Recall@50", "NDCG@10", "Gate", "Action"];
    const rows = newestFirst.map((model) => versionRow(model, model === shown));
    return [card({ title: "Versions", actions: rollBack }, table("Versions", columns, rows)), details(shown)];
  });

  async function switchTo({ version, report }, action, path, query) {
    const agreed = await confirm(
      `Serve ${version}?`,
      action,
      h("p", null, "Every worker loads this model and then switches to it. No request is dropped."),
      report?.gate.passed === false && notice("bad", "It failed the gate.", report.gate.reason),
    );
    if (!agreed) return null;
    const { live } = await call("POST", path, { query });
    await view.refresh();
    return `${live} is live.`;
  }

  function versionRow(model, isShown) {
    const { version, report } = model;
    const link = h("a", { href: `#models?${new URLSearchParams({ version })}` }, version);
    const promote = () => switchTo(model, "Promote", "models/promote", { version });
    return [
      [isShown ? version : link, " ", model.live && badge("live", "good"), model.previous && badge("previous")],
      moment(model.created_at),
      model.encoder,
      count(model.items),
      decimal(headline(report, "recall@50")?.value),
      decimal(headline(report, "ndcg@10")?.value),
      report && (report.gate.passed ? badge("passed", "good") : badge("failed", "bad")),
      !model.live && actionButton("Promote", promote, ".small", `Promote ${version}`),
    ];
  }

  view.refresh();
  return page({ title: "Models", lead: "How good each model is, and which one is serving." }, view.element);
}

function details({ version, report }) {
  if (!report) return empty(`${version} has no report`, "Its files may be damaged. Train a new model.");
  async function save() {
    const response = await send("GET", "models/report", { query: { version } });
    download(`polyrec-${version}.html`, await response.blob());
  }
  const title = h("div.spread", null, h("h2", null, `Report of ${version}`), actionButton("Download report", save));
  return [title, reportView(report)];
}
