// Saves the tuning and the rules as a placement.

import { call } from "../api.js";
import { fill, h } from "../dom.js";
import { isComplete } from "../rules/words.js";
import { badge, button, card, checkbox, failure, field, form, toast, warnings } from "../widgets.js";
import { EVERY_LIST } from "./request.js";
import { playgroundLink } from "./state.js";

const IN_EVERY_REPLY = ["item_id", "title", "category"];

export function savingPanel(request, fields, placements, onchange) {
  const { state } = request;
  const savedAs = (name, among = placements) => among.find((placement) => placement.name === name);
  const name = h("input", {
    required: true,
    maxlength: 200,
    value: state.name,
    placeholder: "home",
    autocomplete: "off",
  });
  const outcome = h("div.stack.tight");
  const status = h("span");
  const editing = h("div.stack");
  const submit = h("button.primary", null, "Save");
  let saved = savedAs(state.name);

  function draft() {
    const { fields: _, ...defaults } = state.defaults;
    const isNamed = name.value.trim() !== EVERY_LIST;
    if (isNamed && (state.defaults.fields || request.fields.length)) defaults.fields = request.fields;
    return { name: name.value.trim(), public: isNamed && state.public, defaults, rules: state.rules };
  }

  /** Under another name it is a new placement, and the server refuses a name that is taken. */
  async function save(revision = draft().name === state.name ? state.revision : 0) {
    submit.disabled = true;
    try {
      const unfinished = state.rules.find((rule) => !isComplete(rule) || !rule.name.trim());
      if (unfinished) throw new Error(`Finish or remove the rule "${unfinished.name}" first.`);
      const { warnings: texts, ...reply } = await call("PUT", "placements", { body: { ...draft(), revision } });
      saved = reply;
      placements.splice(0, Infinity, saved, ...placements.filter((other) => other.name !== saved.name));
      Object.assign(state, { name: saved.name, revision: saved.revision });
      if (saved.defaults.fields) state.defaults.fields = saved.defaults.fields;
      fill(outcome, warnings(texts));
      toast(`${saved.name} is saved, and live.`);
      onchange();
    } catch (error) {
      fill(outcome, failure(error), error.status === 409 && (await conflictChoices().catch(failure)));
    }
    submit.disabled = false;
  }

  async function conflictChoices() {
    const theirs = savedAs(draft().name, (await call("GET", "placements")).placements);
    // With its opener, the new tab has this one's key.
    const look =
      theirs && h("a.button", { href: playgroundLink(theirs), target: "_blank", rel: "opener" }, "Open theirs");
    const overwrite = button("Save mine over it", () => save(theirs?.revision ?? 0));
    return h("div.even", null, look, overwrite);
  }

  function refresh() {
    const isSaved = saved && state.revision === saved.revision && canonical(saved) === canonical(draft());
    fill(status, state.revision > 0 && (isSaved ? badge("Saved", "good") : badge("Unsaved changes", "warn")));
    fill(editing, state.revision > 0 && h("strong", null, `Editing ${state.name}`));
    readable.hidden = name.value.trim() === EVERY_LIST;
    everyList.hidden = !readable.hidden;
  }

  const names = new Set([...fields.map((each) => each.name), ...request.fields]);
  const fieldChoices = [...names]
    .filter((each) => !IN_EVERY_REPLY.includes(each))
    .map((each) =>
      checkbox(each, request.fields.includes(each), (isOn) => {
        state.defaults.fields = [...request.fields.filter((other) => other !== each), ...(isOn ? [each] : [])];
        onchange();
      }),
    );
  const reasons = checkbox("reasons", state.defaults.explain, (isOn) => onchange((state.defaults.explain = isOn)));
  const readable = h(
    "div.stack.tight",
    null,
    h("fieldset.choices", null, h("legend", null, "Sent with title and category"), fieldChoices, reasons),
    checkbox("Public: any web page may show it", state.public, (isOn) => onchange((state.public = isOn))),
  );
  const everyList = h(
    "small",
    null,
    "It holds for every list. A rule that you remove stays in the preview until you save.",
  );
  name.addEventListener("input", refresh);
  const content = form(save, field("Placement name", name, { action: submit }), outcome, readable, everyList);
  content.classList.add("tight");
  return { element: card({ title: "Save as a placement", actions: status }, content), editing, refresh };
}

/** The same text for the same placement, in whatever order its keys stand. */
function canonical({ revision, ...placement }) {
  const sorted = (value) => Object.fromEntries(Object.entries(value).sort());
  return JSON.stringify(placement, (_, value) => (value?.constructor === Object ? sorted(value) : value));
}
