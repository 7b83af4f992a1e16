// The API key, kept for this tab only.

import { h } from "./dom.js";
import { confirm, field } from "./widgets.js";

const STORED = "polyrec.key";
let asking = null;
let declined = false;

export const currentKey = () => sessionStorage.getItem(STORED);

// One cancelled dialog answers for all the requests of a page, until the visitor does something else.
for (const action of ["click", "keydown", "hashchange"]) addEventListener(action, () => (declined = false), true);

/** Resolves to whether the visitor answered. Requests that are refused together share one dialog. */
export function askForKey(reason) {
  if (declined) return false;
  asking ??= ask(reason).finally(() => (asking = null));
  return asking;
}

async function ask(reason) {
  const input = h("input", { type: "password", autocomplete: "off", pattern: "[ -~]*" });
  const hint = "It is kept until this tab closes. Leave it empty to forget it.";
  const answered = await confirm("API key", "Use key", h("p", null, reason), field("Key", input, { hint }));
  if (answered) sessionStorage.setItem(STORED, input.value.trim());
  declined = !answered;
  return answered;
}
