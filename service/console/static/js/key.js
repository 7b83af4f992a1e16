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
  declined = !answered;
  if (answered) {
    sessionStorage.setItem(STORED, input.value.trim());
    dispatchEvent(new Event("keychange"));
  }
  return answered;
}

/** Calls `act` after each change of key, for as long as `element` is on the page. */
export function onKeyChange(element, act) {
  const listener = () => (element.isConnected ? act() : removeEventListener("keychange", listener));
  addEventListener("keychange", listener);
}

/** Why a key was refused, from the weakest role that would do. */
export function refusal(status, key, needs) {
  const cause = !key
    ? "No key is set."
    : status === 401
      ? "The server does not know this key."
      : "This key is too weak.";
  return `${cause} This needs the ${needs} key${needs === "admin" ? "" : " or a stronger one"}.`;
}
