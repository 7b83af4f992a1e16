// Parts of a page that show the result of a request.

import { fill, h } from "./dom.js";
import { onKeyChange } from "./key.js";
import { failure } from "./widgets.js";

/**
 * An element that shows what `render` resolves to, or its error. One render runs at a time, and calls of `refresh`
 * meanwhile become one more. So a dragged slider neither floods the server nor ends on a stale reply.
 */
export function liveView(render) {
  const element = h("div.stack", null);
  let running = null;
  let wanted = false;

  async function run() {
    element.ariaBusy = "true";
    while (wanted) {
      wanted = false;
      fill(element, await render().catch(failed));
    }
    element.ariaBusy = running = null;
  }

  function failed(error) {
    const message = failure(error, refresh);
    onKeyChange(message, refresh);
    return message;
  }

  function refresh() {
    wanted = true;
    return (running ??= run());
  }

  return { element, refresh };
}

/** Calls `act` once the visitor has stopped typing. */
export function afterTyping(act) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(act, 300);
  };
}

/** Loads a view now and every minute while it is on screen, unless that would take the keyboard's focus away. */
export function keepFresh(view) {
  fill(view.element, h("p.muted", null, "Loading…"));
  view.refresh();
  const timer = setInterval(() => {
    if (!view.element.isConnected) clearInterval(timer);
    else if (!document.hidden && !view.element.contains(document.activeElement)) view.refresh();
  }, 60_000);
}
