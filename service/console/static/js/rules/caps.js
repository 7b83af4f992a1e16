// Caps on the items of a list that share a value, such as a brand.

import { h } from "../dom.js";
import { menu, removeButton } from "../widgets.js";

const FIRST_CAP = 2;

export function capsEditor(fields, given, onchange) {
  const caps = new Map(Object.entries(given));
  const rows = h("div.stack.tight");
  const changed = () => onchange(Object.fromEntries(caps));

  function addRow(name) {
    const most = h("input", { type: "number", required: true, min: 1, value: caps.get(name) });
    most.addEventListener("input", () => most.validity.valid && changed(caps.set(name, most.valueAsNumber)));
    const remove = removeButton(`the cap on ${name}`, () => {
      caps.delete(name);
      row.remove();
      adder.focus();
      changed();
    });
    const row = h("div.condition.line", null, h("label.line", null, "At most ", most, ` per ${name}`), remove);
    rows.append(row);
  }

  function add(name) {
    if (caps.has(name)) return;
    caps.set(name, FIRST_CAP);
    addRow(name);
    changed();
  }

  const shared = fields.filter(({ distinct, items, values }) => distinct < items && values.length > 0);
  const choices = shared.map(({ name }) => [name, name]);
  const adder = menu("Add a cap", choices, add);
  [...caps.keys()].forEach(addRow);
  return h("div.stack.tight", null, rows, adder);
}
