// A box that finds items by title or id. Enter takes the first match, and the arrow keys move among them.

import { call } from "../api.js";
import { h } from "../dom.js";
import { itemName } from "../format.js";
import { liveView } from "../live.js";
import { button, field, form } from "../widgets.js";

/** With `anyId`, Enter on a text that matches nothing picks it as an id. */
export function itemSearch(label, onpick, { anyId = false } = {}) {
  const input = h("input", { type: "search", placeholder: "Search by title or id", autocomplete: "off" });
  let found = [];

  const matches = liveView(async () => {
    found = [];
    if (!input.value.trim()) return null;
    found = (await call("GET", "items/search", { query: { q: input.value, n: 8 } })).items;
    if (!found.length) return h("small", null, "No item has this title or id.");
    return h("ul.matches", { "aria-label": "Matches" }, found.map(match));
  });

  function match(item) {
    const details = [item.item_id, item.category, !item.listed && "not listed"].filter(Boolean).join(" · ");
    return h(
      "li",
      null,
      button([h("span.clamp", null, itemName(item)), h("small", null, details)], () => pick(item)),
    );
  }

  function pick(item) {
    input.value = "";
    input.focus();
    matches.refresh();
    onpick(item);
  }

  async function pickFirst() {
    await matches.refresh();
    if (found.length) pick(found[0]);
    else if (anyId && input.value) pick({ item_id: input.value });
  }

  function moveFocus(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    const stops = [input, ...matches.element.querySelectorAll("button")];
    stops[stops.indexOf(document.activeElement) + step]?.focus();
  }

  input.addEventListener("input", matches.refresh);
  const element = form(pickFirst, field(label, input), matches.element);
  element.classList.add("tight");
  element.addEventListener("keydown", moveFocus);
  return element;
}
