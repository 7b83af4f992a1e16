// The recommended items.

import { h } from "../dom.js";
import { itemName, short } from "../format.js";
import { badge, button, empty, notice } from "../widgets.js";
import { tinted } from "./interests.js";

const STRATEGIES = { history: "From history", cold_start: "From attributes", popular: "Popular items" };

export function listSummary(reply) {
  const categories = new Set(reply.items.map((item) => item.category?.split("|")[0]).filter(Boolean));
  return [
    badge(STRATEGIES[reply.strategy], "info"),
    categories.size > 0 && badge(categories.size === 1 ? "1 category" : `${categories.size} categories`),
    reply.variant && badge(`${reply.experiment}: ${reply.variant}`, "warn"),
    badge(`Model ${reply.model_version}`),
  ];
}

/** `interests` maps merged near-duplicates to the interest that is shown for them. */
export function itemList(reply, interests, onadd) {
  const shownAs = new Map(interests.flatMap(({ interest, merged }) => merged.map((number) => [number, interest])));

  function entry({ item_id, title, category, score, interest, reason, image_url, ...attributes }, position) {
    const name = itemName({ item_id, title });
    const values = Object.entries(attributes).filter(([, value]) => value != null);
    const details = [
      category,
      ...values.map(([field, value]) => (typeof value === "string" ? value : `${field}\u00a0${value}`)),
    ];
    const words = h(
      "div",
      null,
      h("h3.clamp", { title: `${item_id}, score ${short(score)}` }, name),
      h("small.clamp", null, details.filter(Boolean).join(" · ")),
      reason && h("small.reason.clamp", null, reason.text),
    );
    const add = button("+", () => onadd({ item_id, title }), ".quiet", `Add ${name} to the history`);
    add.title = "Add to the history";
    return tinted(h("li.item", null, picture(image_url, position), words, add), shownAs.get(interest) ?? interest);
  }

  return [
    reply.degraded && notice("warn", "Degraded.", "The store did not answer, so this list ignores stored history."),
    reply.items.length
      ? h("ol.items", null, reply.items.map(entry))
      : empty("No item is eligible", "Loosen the filter, or turn an interest back on."),
  ];
}

/** The item's place in the list shows where there is no picture, or it does not load. */
function picture(url, position) {
  const usable = /^(https?:)?\/\/|^data:image\//i.test(url);
  const image = usable && h("img", { src: url, alt: "", loading: "lazy", onerror: () => image.remove() });
  return h("div.picture", { "aria-hidden": "true" }, position + 1, image);
}
