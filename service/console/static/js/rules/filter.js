// Builds a filter from the catalogue's own fields and values.

import { fill, h } from "../dom.js";
import { count, fieldName } from "../format.js";
import { itemSearch, valueSearch } from "../search.js";
import { chip, menu, removeButton, select } from "../widgets.js";
import { OPERATORS, conditionsOf, isMembership, timeWords, valueLabel } from "./words.js";

const RECENT = ["now", "now-1d", "now-2d", "now-7d", "now-30d", "now-90d", "now-365d"];

/** `fields` are those of GET /items/fields. `onchange` gets the filter, less the conditions that have no value yet. */
export function filterEditor(fields, filter, onchange) {
  const conditions = new Set();
  const rows = h("div.stack.tight");
  const described = (name) => fields.find((field) => field.name === name) ?? { name, kind: "text", values: [] };
  const twinOf = (field, operator) => [...conditions].find((one) => one.field === field && one.operator === operator);

  function changed() {
    const result = new Map();
    for (const { field, operator, value } of conditions)
      if (value != null && value.length !== 0) result.set(field, { ...result.get(field), [operator]: value });
    onchange(Object.fromEntries(result));
  }

  function addRow(condition) {
    const field = described(condition.field);
    const name = fieldName(field.name);
    const value = h("div.stack.tight");
    const showValue = () => fill(value, valueControl(field, condition, changed));
    const words = { [condition.operator]: OPERATORS.number[condition.operator], ...OPERATORS[field.kind] };
    const operator = select(Object.entries(words), condition.operator, (chosen) => {
      if (isMembership(chosen) !== isMembership(condition.operator)) condition.value = null;
      condition.operator = chosen;
      showValue();
      changed();
    });
    operator.ariaLabel = `Test of ${name}`;
    // A filter holds one value for each field and operator.
    operator.addEventListener("focus", () => {
      for (const option of operator.options) option.disabled = !option.selected && !!twinOf(field.name, option.value);
    });
    const remove = removeButton(`the condition on ${name}`, () => {
      conditions.delete(condition);
      condition.row.remove();
      adder.focus();
      changed();
    });
    const head = h("div.line", null, h("strong", null, name), operator, remove);
    condition.row = h("div.condition", { role: "group", "aria-label": `Condition on ${name}` }, head, showValue());
    conditions.add(condition);
    rows.append(condition.row);
    return condition;
  }

  function add(field) {
    const operators = Object.keys(OPERATORS[described(field).kind]);
    const operator = operators.find((one) => !twinOf(field, one));
    const { row } = operator ? addRow({ field, operator, value: null }) : twinOf(field, operators[0]);
    row.lastChild.querySelector("input, select").focus();
  }

  const choices = fields.map(({ name }) => [name, fieldName(name)]);
  const adder = menu("Add a condition", choices, add);
  conditionsOf(filter).forEach(addRow);
  return h("div.stack.tight", null, rows, adder);
}

function valueControl(field, condition, changed) {
  function set(value) {
    condition.value = value;
    changed();
  }
  if (isMembership(condition.operator)) return valuesControl(field, condition.value ?? [], set);
  return (field.kind === "time" ? timeControl : numberControl)(field, condition.value, set);
}

function valuesControl(field, values, onchange) {
  const chips = h("ul.chips");
  const without = (value) => () => set(values.filter((other) => other !== value));
  const show = () =>
    fill(
      chips,
      values.map((one) => chip(valueLabel(field.name, one), without(one))),
    );
  const add = (value) => set([...new Set([...values, value])]);

  function set(chosen) {
    values = chosen;
    show();
    onchange(values);
  }

  function picker() {
    if (field.name === "item_id") return itemSearch("Add an item", (item) => add(item.item_id));
    if (field.values.length !== field.distinct) return valueSearch("Add a value", field.name, add);
    const inOrder = field.values.toSorted((a, b) => a.value.localeCompare(b.value, "en", { numeric: true }));
    const choices = inOrder.map(({ value, items }) => [value, `${value} (${count(items)})`]);
    return menu("Add a value", choices, add);
  }

  return [show(), picker()];
}

function numberControl({ name, min, max }, value, onchange) {
  const placeholder = min == null ? null : `${min} to ${max} in the catalogue`;
  const oninput = ({ target }) => onchange(target.value === "" ? null : target.valueAsNumber);
  return h("input", { type: "number", step: "any", value, placeholder, "aria-label": `Bound of ${name}`, oninput });
}

function timeControl({ name }, value, onchange) {
  const date = h("input", { type: "date", hidden: true, "aria-label": "Date", oninput: () => onchange(date.value) });
  const times = [...new Set([...RECENT, ...(value ? [String(value)] : [])])].map((time) => [time, timeWords(time)]);
  const choice = select([["", "Choose a time…"], ...times, ["date", "A date…"]], String(value), (chosen) => {
    date.hidden = chosen !== "date";
    onchange(date.hidden ? chosen : date.value);
  });
  choice.ariaLabel = `Bound of ${name}`;
  return [choice, date];
}
