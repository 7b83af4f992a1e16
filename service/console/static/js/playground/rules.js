// The merchandiser's controls: the filter, the caps, and rules that hide, boost or pin.

import { fill, h } from "../dom.js";
import { capsEditor } from "../rules/caps.js";
import { filterEditor } from "../rules/filter.js";
import { ruleEditor, timeInput } from "../rules/rule.js";
import { defaultWords } from "../rules/words.js";
import { button, card, chip, field } from "../widgets.js";
import { setDefault } from "./state.js";

const SAVED_BY_PROGRAMS = ["exclude", "boost", "pin"];

export function rulesPanel(state, fields, onchange) {
  const list = h("div.stack.tight");
  const set = (name) => (value) => onchange(setDefault(state, name, value));
  const day = field(
    "Preview on (UTC)",
    timeInput(state.on, (time = "") => onchange((state.on = time))),
    {
      hint: "Empty shows the rules that run now.",
    },
  );
  const showDay = () => (day.hidden = !state.on && !state.rules.some(({ from, until }) => from || until));

  function changed() {
    showDay();
    onchange();
  }

  function show(rule) {
    const editor = ruleEditor(fields, rule, changed, () => {
      state.rules = state.rules.filter((other) => other !== rule);
      editor.remove();
      adders.firstChild.focus();
      changed();
    });
    return list.appendChild(editor);
  }

  function add(action, details) {
    let number = 1;
    while (state.rules.some(({ name }) => name === `${action} ${number}`)) number++;
    const rule = { name: `${action} ${number}`, [action]: details };
    state.rules.push(rule);
    changed();
    return show(rule);
  }

  function firstFreePlace() {
    let position = 0;
    while (state.rules.some(({ pin }) => pin && (pin.position ?? 0) === position)) position++;
    return position;
  }

  const hide = (item_id) => add("hide", item_id ? { item_id: [item_id] } : {});
  const pin = (item_id) => add("pin", { item_id, position: firstFreePlace() });
  const boost = () => add("boost", { filter: {}, by: 1 });
  const adder = (text, act) =>
    button(`+ ${text}`, () => act().querySelector("input, select").focus(), "", `Add a ${text}`);
  const adders = h("div.even", null, adder("boost", boost), adder("hide", hide), adder("pin", pin));

  /** These defaults do what rules do, so they have no controls of their own. */
  const others = h("ul.chips");
  function showOthers() {
    const given = SAVED_BY_PROGRAMS.filter((name) => state.defaults[name]?.length);
    const chips = given.map((name) =>
      chip(defaultWords(name, state.defaults[name]), () => showOthers(set(name)(null))),
    );
    return fill(others, chips);
  }

  const part = (title, ...content) =>
    h("div.stack.tight", { role: "group", "aria-label": title }, h("h3", null, title), content);
  state.rules.forEach(show);
  showDay();
  const element = card(
    { title: "Rules" },
    part("Show only", filterEditor(fields, state.defaults.filter ?? {}, set("filter"))),
    part("Caps", capsEditor(fields, state.defaults.max_per ?? {}, set("max_per"))),
    part("Boost, hide and pin", showOthers(), list, adders),
    day,
  );
  return { element, hide, pin };
}
