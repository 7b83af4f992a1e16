// One rule: a sentence that opens into its controls.

import { fill, h } from "../dom.js";
import { short } from "../format.js";
import { itemSearch } from "../search.js";
import { button, field, slider } from "../widgets.js";
import { filterEditor } from "./filter.js";
import { filterOf, isComplete, ruleWords, statusBadge, statusOf } from "./words.js";

const BOOSTS = [-10, -5, -3, -2, -1, -0.5, -0.25, 0.25, 0.5, 1, 2, 3, 5, 10];

/** It changes `rule` in place. */
export function ruleEditor(fields, rule, onchange, onremove) {
  const summary = h("summary");
  const element = h("details.rule", { open: !isComplete(rule) });

  function describe() {
    element.ariaLabel = rule.name;
    const status = statusBadge(isComplete(rule) ? statusOf(rule) : "Unfinished");
    return fill(summary, h("strong", null, rule.name), status, h("small", null, ruleWords(rule)));
  }

  const setter = (target, name) => (value) => {
    target[name] = value;
    describe();
    onchange();
  };

  function actionControls() {
    if (rule.pin) {
      const place = h("input", { type: "number", required: true, min: 1, value: (rule.pin.position ?? 0) + 1 });
      place.addEventListener("input", () => place.validity.valid && setter(rule.pin, "position")(place.value - 1));
      const search = itemSearch("Item to pin", (item) => setter(rule.pin, "item_id")(item.item_id));
      return [search, field("Place in the list", place)];
    }
    const which = filterEditor(fields, filterOf(rule), rule.hide ? setter(rule, "hide") : setter(rule.boost, "filter"));
    return [which, rule.boost && strength(rule.boost.by, setter(rule.boost, "by"))];
  }

  const name = h("input", { value: rule.name, maxlength: 200, oninput: () => setter(rule, "name")(name.value) });
  const controls = [
    actionControls(),
    field("Rule name", name),
    field("From (UTC)", timeInput(rule.from, setter(rule, "from"))),
    field("Until (UTC)", timeInput(rule.until, setter(rule, "until"))),
    h("div.row", null, button("Remove rule", onremove, ".small")),
  ];
  return fill(element, describe(), h("div.stack.tight", null, controls));
}

function strength(value, onchange) {
  const stops = [...new Set([...BOOSTS, value])].sort((a, b) => a - b);
  const describe = (by) => (by > 0 ? `+${short(by)}` : short(by));
  return slider({ label: "Strength", hint: "Below 0 lowers the items.", stops, value, describe, onchange });
}

/** `onchange` gets ISO 8601 in UTC, or undefined for no time. */
export function timeInput(time, onchange) {
  const input = h("input", { type: "datetime-local", value: time?.slice(0, 16), max: "9999-12-31T00:00" });
  input.addEventListener("input", () => onchange(input.value ? `${input.value}:00Z` : undefined));
  return input;
}
