// The person's interests, each with a slider that turns it up, down or off.

import { h } from "../dom.js";
import { itemName, percent } from "../format.js";
import { series } from "../theme.js";
import { empty, slider } from "../widgets.js";

const WEIGHTS = [0, 0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4];
const EXAMPLES = 2;

/** Gives an element the colour of an interest, or none for an item of a popular list. */
export function tinted(element, interest) {
  element.style.setProperty("--tone", interest == null ? "var(--muted)" : series(interest));
  return element;
}

/** A label that occurs again gets a number. */
export function byLabel(interests) {
  const labelled = new Map();
  for (const interest of interests) {
    let label = interest.label;
    for (let number = 2; labelled.has(label); number++) label = `${interest.label} ${number}`;
    labelled.set(label, interest);
  }
  return labelled;
}

export function interestGroups(interests, state, onchange) {
  if (!interests.size) {
    return empty("No interests yet", "Enter a user id, search for an item, or press + on one in the list.");
  }

  function group([label, { interest, share, source_items, top_items }]) {
    const weight = slider({
      label: "Weight",
      name: `Weight of ${label}`,
      stops: WEIGHTS,
      value: state.weights[label] ?? 1,
      describe: (value) => (value ? `×${value}` : "off"),
      onchange(value) {
        if (value === 1) delete state.weights[label];
        else state.weights[label] = value;
        onchange();
      },
    });
    const title = h(
      "div.spread",
      null,
      h("h3.clamp", null, label),
      h("span.badge", { title: "Share" }, percent(share)),
    );
    const items = source_items.length ? examples("From", source_items) : examples("Such as", top_items);
    return tinted(h("li.interest", null, title, items, weight), interest);
  }

  return h("ul.interests", null, [...interests].map(group));
}

function examples(lead, items) {
  return items.length > 0 && h("small.clamp", null, `${lead} ${items.slice(0, EXAMPLES).map(itemName).join(", ")}`);
}
