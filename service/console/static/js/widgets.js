// The pieces that pages are built from.

import { fill, h } from "./dom.js";

let lastId = 0;
let toastTimer;

export const badge = (text, tone = "plain") => h(`span.badge.${tone}`, null, text);
export const notice = (tone, title, text) => h(`p.notice.${tone}`, null, h("strong", null, title), " ", text);
export const empty = (title, ...text) => h("div.empty", null, h("strong", null, title), h("p", null, text));
export const button = (text, onclick, style = "", label = null) =>
  h(`button${style}`, { type: "button", onclick, "aria-label": label }, text);

function heading(tag, title, lead, actions) {
  const words = h("div", null, h(tag, null, title), lead && h("p.muted", null, lead));
  return h("header.spread", null, words, actions && h("div.row", null, actions));
}

export const page = ({ title, lead, actions }, ...content) =>
  h("div.stack", null, heading("h1", title, lead, actions), content);

export const card = ({ title, lead, actions }, ...content) =>
  h("section.card.stack", { "aria-label": title }, heading("h2", title, lead, actions), content);

export function failure(error, retry) {
  const again = retry && button("Try again", retry, ".small");
  return h("div.notice.bad.spread", { role: "alert" }, h("span", null, withCode(error.message)), again);
}

/** The API's messages put code between backticks. */
const withCode = (text) => text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? h("code", null, part) : part));

export const warnings = (texts = []) => texts.map((text) => notice("warn", "Warning.", withCode(text)));

/** For a button that moves or is replaced when pressed: a double click's second half would hit another. */
export const oncePerDoubleClick = (act) => (event) => event.detail < 2 && act();

export const removeButton = (name, onremove) => button("×", oncePerDoubleClick(onremove), ".quiet", `Remove ${name}`);

export function chip(content, onremove) {
  const label = h("span.clamp", null, content);
  return h("li", null, label, onremove && removeButton(label.textContent, onremove));
}

export function checkbox(label, checked, onchange) {
  const input = h("input", { type: "checkbox", checked, onchange: () => onchange(input.checked) });
  return h("label.check", null, input, label);
}

/** Headline numbers, each as [name, value, note]. */
export function figures(...entries) {
  const figure = ([name, value, note]) =>
    h("div", null, h("dt", null, name), h("dd", null, value, note && h("small", null, note)));
  return h("dl.figures", null, entries.map(figure));
}

/** The first cell of each row names it. */
export function table(label, columns, rows) {
  const head = h(
    "tr",
    null,
    columns.map((name) => h("th", { scope: "col" }, name)),
  );
  const body = rows.map(([name, ...cells]) =>
    h(
      "tr",
      null,
      h("th", { scope: "row" }, name),
      cells.map((cell) => h("td", null, cell)),
    ),
  );
  const content = h("table", { "aria-label": label }, h("thead", null, head), h("tbody", null, body));
  return h("div.scroll", { tabindex: 0, role: "group", "aria-label": label }, content);
}

export function field(label, control, { hint, aside, action } = {}) {
  control.id = `field-${++lastId}`;
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  return h(
    "div.field",
    null,
    h("div.spread", null, h("label", { for: control.id }, label), aside),
    action ? h("div.joined", null, control, action) : control,
    hint && h("small", { id: `${control.id}-hint` }, hint),
  );
}

/** Options are [value, text]. */
export function select(options, chosen, onchange) {
  const control = h(
    "select",
    null,
    options.map(([value, text]) => h("option", { value, selected: value === chosen }, text)),
  );
  control.addEventListener("change", () => onchange?.(control.value));
  return control;
}

/** A select that hands over what is picked, and then shows its prompt again. */
export function menu(prompt, options, onpick) {
  const control = select([["", `${prompt}…`], ...options], "", (value) => {
    control.value = "";
    onpick(value);
  });
  control.ariaLabel = prompt;
  // On a closed select, these keys would pick at once.
  control.addEventListener("keydown", (event) => {
    if (!/^(Arrow.+|\S)$/.test(event.key) || event.ctrlKey || event.metaKey || !control.showPicker) return;
    event.preventDefault();
    control.showPicker();
  });
  return control;
}

/** A slider that moves between the given values. */
export function slider({ label, name, hint, stops, value, describe, onchange, aside }) {
  const input = h("input", { type: "range", max: stops.length - 1, value: stops.indexOf(value), "aria-label": name });
  const output = h("output", { "aria-hidden": "true" });
  const show = () => input.setAttribute("aria-valuetext", (output.value = describe(stops[input.value])));
  input.addEventListener("input", () => {
    onchange(stops[input.value]);
    show();
  });
  show();
  return field(label, input, { hint, aside: h("span.row", null, aside, output) });
}

export function form(onsubmit, ...content) {
  const element = h("form.stack", null, content);
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    onsubmit();
  });
  return element;
}

/** Resolves to whether the visitor agreed to the action. Without one, it only informs. */
export function confirm(title, action, ...content) {
  const close = button(action ? "Cancel" : "Close", () => dialog.close());
  const actions = h("div.row", null, close, action && h("button.primary", null, action));
  const body = form(() => dialog.close("agreed"), h("h2", null, title), content, actions);
  const dialog = h("dialog", { "aria-label": title }, body);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "agreed");
    }),
  );
}

export function toast(text) {
  const element = fill(document.getElementById("toast"), text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(element), 4000);
}
