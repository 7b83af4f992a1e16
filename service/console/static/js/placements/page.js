// Every saved placement, with its running and coming rules.

import { actionButton } from "../actions.js";
import { address, call } from "../api.js";
import { h } from "../dom.js";
import { moment } from "../format.js";
import { keepFresh, liveView } from "../live.js";
import { EVERY_LIST } from "../playground/request.js";
import { playgroundLink } from "../playground/state.js";
import { defaultWords, ruleWords, statusBadge, statusOf } from "../rules/words.js";
import { badge, card, chip, confirm, empty, page } from "../widgets.js";

const STATUSES = ["Running", "Coming", "Ended"];

export function render() {
  const view = liveView(async () => {
    const { placements } = await call("GET", "placements");
    if (!placements.length) return empty("No placements yet", "Tune a list in the playground, and save it there.");
    const cards = placements.map((placement) => placementCard(placement, view.refresh));
    return h("div.columns.placements", null, cards);
  });
  keepFresh(view);
  const lead = "The saved settings and rules of each place where lists are shown. A change is live within a second.";
  const actions = h("a.button.primary", { href: "#playground" }, "New placement");
  return page({ title: "Placements", lead, actions }, view.element);
}

function placementCard(placement, onchange) {
  const { name, defaults, rules, revision } = placement;

  async function remove() {
    const effect = placement.public
      ? "Web pages that show it get no list."
      : "Its lists lose these settings and rules.";
    if (!(await confirm(`Remove ${name}?`, "Remove", h("p", null, effect)))) return null;
    await call("DELETE", "placements", { query: { name, revision } }).finally(onchange);
    return `${name} is removed.`;
  }

  const href = playgroundLink({ ...placement, route: defaults.kind ? "similar" : "recommend" });
  const actions = [
    placement.public && badge("Public", "info"),
    h("a.button.small", { href, "aria-label": `Edit ${name}` }, "Edit"),
    actionButton("Remove", remove, ".small", `Remove ${name}`),
  ];
  const settings = Object.entries(defaults).map(([option, value]) => defaultWords(option, value));
  const rank = (rule) => STATUSES.indexOf(statusOf(rule));
  const inOrder = rules.toSorted((a, b) => rank(a) - rank(b) || (a.from ?? "").localeCompare(b.from ?? ""));
  return card(
    { title: name === EVERY_LIST ? "* (every list, mailings included)" : name, actions },
    h(
      "ul.chips",
      { "aria-label": "Settings" },
      settings.filter(Boolean).map((words) => chip(words)),
    ),
    rules.length ? h("ul.rule-list", { "aria-label": "Rules" }, inOrder.map(ruleRow)) : h("small", null, "No rules."),
    placement.public && h("details", null, h("summary", null, "Put it on a page"), h("pre", null, markup(placement))),
  );
}

function ruleRow(rule) {
  const dates = [rule.from && `from ${moment(rule.from)}`, rule.until && `until ${moment(rule.until)}`].filter(Boolean);
  const when = dates.length > 0 && h("small", null, dates.join(" "));
  const words = h("div", null, h("strong", null, rule.name), h("p", null, ruleWords(rule)), when);
  return h("li", null, statusBadge(statusOf(rule)), words);
}

function markup({ name, defaults }) {
  const list = h("polyrec-list", { placement: name, "item-id": defaults.kind && "ITEM_ID" });
  const link = defaults.fields?.includes("url") ? "{url}" : "/products/{item_id}";
  return [
    `<script async src="${address("polyrec.js")}" data-key="PUBLIC_KEY"></script>`,
    list.outerHTML.replace("</polyrec-list>", ""),
    "  <template>",
    `    <p><a href="${link}">{title}</a></p>`,
    "  </template>",
    "</polyrec-list>",
    "<!-- It shows once your consent banner has run this:",
    '  (window.polyrec ??= []).push(["consent", true]) -->',
  ].join("\n");
}
