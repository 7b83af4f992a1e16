import { call } from "../api.js";
import { fill, h } from "../dom.js";
import { liveView } from "../live.js";
import { button, card, page, toast } from "../widgets.js";
import { interestGroups } from "./interests.js";
import { itemList, listSummary } from "./list.js";
import { missingPanel } from "./missing.js";
import { personPanel } from "./person.js";
import { Request } from "./request.js";
import { tuningPanel } from "./tuning.js";

export function render(parameters) {
  const request = Object.assign(new Request(), { userId: parameters.get("user") ?? "" });
  const person = personPanel(request, reloadPerson);
  const tuning = tuningPanel(request, redraw, reloadPerson);
  const missing = missingPanel(request);
  const summary = h("div.row", { role: "status" });
  const command = h("pre.command", { tabindex: 0 });
  let known = null;

  const interests = liveView(async () => {
    known = null;
    try {
      known = await call("POST", "interests", { query: { user_id: request.userId }, body: request.person });
    } finally {
      // An interest's number holds for one person and one model only.
      request.weights = {};
    }
    return interestGroups(known.interests, request, redraw);
  });

  const list = liveView(async () => {
    const { query, body } = request;
    fill(command, request.curl);
    const reply = await call("POST", "recommend", { query, body });
    const isSteered = Object.keys(request.weights).length > 0;
    if (isSteered && reply.model_version !== known?.model_version) reloadPerson();
    if (query.lambda == null) tuning.suggest(reply);
    fill(summary, listSummary(reply));
    return itemList(reply, known?.interests ?? [], addFromList);
  });
  list.element.tabIndex = -1;

  function addFromList(item) {
    // The pressed button is about to be replaced, so keep the keyboard's place at the list.
    list.element.focus({ preventScroll: true, focusVisible: false });
    person.add(item);
  }

  function redraw() {
    list.refresh();
    missing.refresh();
  }

  async function reloadPerson() {
    await interests.refresh();
    redraw();
  }

  reloadPerson();
  const results = [
    card({ title: "Interests" }, interests.element),
    card({ title: "Recommendations", actions: summary }, list.element),
    h("div.columns", null, missing.element, card({ title: "This request", actions: copyButton(command) }, command)),
  ];
  return page(
    { title: "Playground", lead: "See what polyrec recommends and why. Nothing here is stored or counted as traffic." },
    h("div.playground", null, h("div.stack", null, person.element, tuning.element), h("div.stack", null, results)),
  );
}

function copyButton(source) {
  async function copy() {
    try {
      await navigator.clipboard.writeText(source.textContent);
      toast("Copied.");
    } catch {
      // Browsers offer the clipboard only on https and localhost.
      getSelection().selectAllChildren(source);
      toast("The command is selected. Press Ctrl+C or ⌘C to copy it.");
    }
  }
  return button("Copy as curl", copy, ".small");
}
