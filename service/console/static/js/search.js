// Boxes that search the catalogue. The arrow keys move among the matches.

import { call } from "./api.js";
import { h } from "./dom.js";
import { count, itemName } from "./format.js";
import { liveView } from "./live.js";
import { button, field, form } from "./widgets.js";

const MATCHES = 8;

/** Enter takes the first match. With `exact`, it takes only the item of that id or title, else the text as an id. */
export function itemSearch(label, onpick, { exact = false } = {}) {
  const named = (text, items) =>
    items.find((item) => item.item_id === text) ??
    items.find((item) => item.title?.toLowerCase() === text.toLowerCase());
  return searchBox(label, onpick, {
    placeholder: "Title, category or id",
    find: async (q) => (await call("GET", "items/search", { query: { q, n: MATCHES } })).items,
    describe: (item) => [itemName(item), item.item_id, item.category, !item.listed && "not listed"],
    onEnter: (text, items) => (exact ? (named(text, items) ?? { item_id: text }) : items[0]),
  });
}

/** Enter takes the text as it stands. */
export function valueSearch(label, field, onpick) {
  return searchBox(label, ({ value }) => onpick(value), {
    placeholder: "Search, or type one and press Enter",
    find: async (q) => (await call("GET", "items/fields", { query: { field, q, n: MATCHES } })).fields[0]?.values ?? [],
    describe: ({ value, items }) => [value, `${count(items)} items`],
    onEnter: (text, values) => values.find(({ value }) => value === text) ?? { value: text },
  });
}

function searchBox(label, onpick, { placeholder, find, describe, onEnter }) {
  const input = h("input", { type: "search", placeholder, autocomplete: "off" });
  let found = [];

  const matches = liveView(async () => {
    found = [];
    if (!input.value.trim()) return null;
    found = await find(input.value.trim());
    if (!found.length) return h("small", null, "Nothing matches.");
    return h("ul.matches", { "aria-label": "Matches" }, found.map(match));
  });

  function match(entry) {
    const [name, ...details] = describe(entry);
    const words = [h("span.clamp", null, name), h("small", null, details.filter(Boolean).join(" · "))];
    const choose = button(words, () => pick(entry));
    return h("li", null, choose);
  }

  /** Other matches stay open beside a text that is none of them, in case it was a slip. */
  function pick(entry) {
    if (found.includes(entry) || !found.length) input.value = "";
    input.focus();
    matches.refresh();
    onpick(entry);
  }

  async function submit() {
    await matches.refresh();
    const text = input.value.trim();
    const entry = text && onEnter(text, found);
    if (entry) pick(entry);
  }

  function moveFocus(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    const stops = [input, ...matches.element.querySelectorAll("button")];
    stops[stops.indexOf(document.activeElement) + step]?.focus();
  }

  input.addEventListener("input", matches.refresh);
  const element = form(submit, field(label, input), matches.element);
  element.classList.add("tight");
  element.addEventListener("keydown", moveFocus);
  return element;
}
