// Buttons that call the API for something other than showing it.

import { button, confirm, toast } from "./widgets.js";

/** A button that runs `act` once at a time, and says what it resolves to or why it failed. */
export function actionButton(text, act, style = "", label = null) {
  let busy = false;
  async function run() {
    if (busy) return;
    busy = true;
    const outcome = await act().catch((error) => void confirm(`${text} failed`, null, error.message));
    busy = false;
    if (outcome) toast(outcome);
  }
  return button(text, run, style, label);
}
