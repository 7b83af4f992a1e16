import { call } from "../api.js";
import { loadFields } from "../catalogue.js";
import { fill, h } from "../dom.js";
import { liveView } from "../live.js";
import { button, card, empty, page, toast } from "../widgets.js";
import { byLabel, interestGroups } from "./interests.js";
import { itemList, listSummary } from "./list.js";
import { missingPanel } from "./missing.js";
import { personPanel } from "./person.js";
import { Request } from "./request.js";
import { rulesPanel } from "./rules.js";
import { savingPanel } from "./saving.js";
import { playgroundLink, readState } from "./state.js";
import { tuningPanel } from "./tuning.js";

export function render(parameters) {
  const [actions, address] = [h("div.row"), location.hash];
  const view = liveView(async () => {
    const [fields, { placements }] = await Promise.all([loadFields(), call("GET", "placements")]);
    return playground(readState(parameters), fields, placements, actions, address);
  });
  view.refresh();
  const lead = "See what polyrec recommends and why. Nothing counts as traffic, or changes a list until you save it.";
  const startOver = h("a.button", { href: "#playground" }, "Start over");
  return page({ title: "Playground", lead, actions: [actions, startOver] }, view.element);
}

function playground(state, fields, placements, actions, ownAddress) {
  const request = new Request(state, fields);
  const person = personPanel(state, reloadPerson);
  const tuning = tuningPanel(state, placements, redraw, reloadPerson);
  const rules = rulesPanel(state, fields, redraw);
  const saving = savingPanel(request, fields, placements, redraw);
  const missing = missingPanel(request);
  const summary = h("div.row", { role: "status" });
  const command = h("pre.command", { tabindex: 0 });
  let modelOfInterests = null;

  const interests = liveView(async () => {
    request.interests = new Map();
    const reply = await call("POST", "interests", { query: { user_id: state.user }, body: request.person });
    [request.interests, modelOfInterests] = [byLabel(reply.interests), reply.model_version];
    for (const label of Object.keys(state.weights)) if (!request.interests.has(label)) delete state.weights[label];
    return interestGroups(request.interests, state, redraw);
  });

  const list = liveView(async () => {
    if (state.route === "similar" && !state.item) return empty("Which item?", "Search for one under Tuning.");
    fill(command, request.curl);
    const reply = await call("POST", state.route, { query: request.query, body: request.body });
    if (reply.model_version !== modelOfInterests && Object.keys(state.weights).length) {
      modelOfInterests = reply.model_version;
      interests.refresh().then(redraw);
    }
    await tuning.showInherited(reply);
    fill(summary, listSummary(reply));
    const acts = { add: fromList(person.add), pin: fromList(rules.pin), hide: fromList(rules.hide) };
    return itemList(reply, [...request.interests.values()], acts);
  });
  list.element.tabIndex = -1;

  const fromList = (act) => (itemId) => {
    // The pressed button is about to be replaced, so keep the keyboard's place at the list.
    list.element.focus({ preventScroll: true, focusVisible: false });
    act(itemId);
  };

  function keepInAddress() {
    if (location.hash !== ownAddress) return; // the visitor has moved on
    history.replaceState(null, "", playgroundLink(state));
    ownAddress = location.hash;
  }

  function redraw() {
    list.refresh();
    missing.refresh();
    saving.refresh();
    keepInAddress();
  }

  async function reloadPerson() {
    keepInAddress();
    await interests.refresh();
    redraw();
  }

  const preview = card({ title: "Recommendations", actions: summary }, list.element);
  const insight = [missing.element, card({ title: "This request" }, command)];
  preview.classList.add("preview");
  const element = h(
    "div.playground",
    { oninput: keepInAddress },
    h("div.stack.side", null, person.element, tuning.element),
    h(
      "div.stack",
      null,
      card({ title: "Interests" }, interests.element),
      preview,
      h("div.stack.insight", null, insight),
    ),
    h("div.stack.side", null, rules.element, saving.element),
  );
  fill(actions, saving.editing, copyButton(request, command));
  reloadPerson();
  return element;
}

function copyButton(request, shown) {
  async function copy() {
    try {
      fill(shown, request.curl);
    } catch (error) {
      return toast(error.message);
    }
    try {
      await navigator.clipboard.writeText(shown.textContent);
      toast("Copied.");
    } catch {
      // Browsers offer the clipboard only on https and localhost.
      getSelection().selectAllChildren(shown);
      shown.scrollIntoView({ block: "center" });
      toast("The command is selected. Press Ctrl+C or ⌘C to copy it.");
    }
  }
  return button("Copy as curl", copy);
}
