// A table whose rows have names of any length, and which fits a phone.

import { h } from "./dom.js";
import { table } from "./widgets.js";

/** As `table`. A column is a name, or [name, note]. */
export function records(label, columns, rows) {
  const titles = columns.map((column) => [column].flat());
  const view = table(
    label,
    titles.map(([name, note]) => noted(name, note)),
    rows,
  );
  view.classList.add("records");
  for (const cell of view.querySelectorAll("td")) cell.dataset.column = titles[cell.cellIndex].join(", ");
  return view;
}

/** A cell with a smaller line beneath. */
export const noted = (main, note) => [main, note && [" ", h("small", null, note)]];

export const money = (value) =>
  value == null ? "–" : value.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 });
