// Why an item is or is not in the list, stage by stage.

import { call } from "../api.js";
import { h } from "../dom.js";
import { itemName } from "../format.js";
import { liveView } from "../live.js";
import { itemSearch } from "../search.js";
import { badge, card, notice } from "../widgets.js";

export function missingPanel(request) {
  let chosen = null;

  const answer = liveView(async () => {
    const item = chosen;
    element.hidden = request.state.route !== "recommend";
    if (!item || element.hidden) return null;
    const query = { ...request.query, item_id: item.item_id };
    const { position, stages } = await call("POST", "explain", { query, body: request.body });
    return [
      position == null
        ? notice("warn", itemName(item), "is not in this list.")
        : notice("good", itemName(item), `is number ${position + 1} in this list.`),
      h("ol.stages", null, stages.map(stage)),
    ];
  });

  function ask(item) {
    chosen = item;
    answer.refresh();
  }

  const search = itemSearch("Item to explain", ask, { exact: true });
  const element = card({ title: "Why is an item missing?" }, search, answer.element);
  return { element, refresh: answer.refresh };
}

function stage({ stage, passed, detail }) {
  return h("li", null, h("strong", null, stage), passed ? badge("passed", "good") : badge("out", "bad"), detail);
}
