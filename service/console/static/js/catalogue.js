// What the console needs to know of the catalogue: its fields, and the titles of ids.

import { call } from "./api.js";
import { h } from "./dom.js";
import { itemName } from "./format.js";

const VALUES_IN_A_MENU = 60;
const titles = new Map();

export const loadFields = async () => (await call("GET", "items/fields", { query: { n: VALUES_IN_A_MENU } })).fields;

/** An event or a rule may name an item that the catalogue lacks. Its id then serves as its name. */
export function titleOf(item_id) {
  if (!titles.has(item_id)) {
    const lookUp = call("GET", "items", { query: { item_id }, optional: true });
    titles.set(
      item_id,
      lookUp.then(itemName, () => titles.delete(item_id) && item_id),
    );
  }
  return titles.get(item_id);
}

/** Shows the id until the title has come. */
export function itemLabel(item_id) {
  const label = h("span", { title: item_id }, String(item_id));
  titleOf(String(item_id)).then((title) => (label.textContent = title));
  return label;
}
