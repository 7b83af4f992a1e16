// The recommended items.

import { h } from "../dom.js";
import { itemName, short } from "../format.js";
import { badge, button, empty, notice, oncePerDoubleClick, warnings } from "../widgets.js";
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
export function itemList(reply, interests, { add, pin, hide }) {
  const shownAs = new Map(interests.flatMap(({ interest, merged }) => merged.map((number) => [number, interest])));

  function entry({ item_id, title, category, score, interest, reason, image_url, url, ...attributes }, position) {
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
    const control = (text, act, label) =>
      Object.assign(
        button(
          text,
          oncePerDoubleClick(() => act(item_id)),
          ".quiet",
          label,
        ),
        { title: label },
      );
    const controls = h(
      "div.controls",
      null,
      control("+", add, `Add ${name} to the history`),
      control("Pin", pin, `Pin ${name}`),
      control("Hide", hide, `Hide ${name}`),
    );
    return tinted(h("li.item", null, picture(image_url, position), words, controls), shownAs.get(interest) ?? interest);
  }

  return [
    reply.degraded && notice("warn", "Degraded.", "The store did not answer, so this list ignores stored history."),
    warnings(reply.warnings),
    reply.items.length ? h("ol.items", null, reply.items.map(entry)) : whyEmpty(reply),
  ];
}

const whyEmpty = ({ holdout }) =>
  holdout
    ? empty("Held out", "This user's variant gets no list.")
    : empty("No item is eligible", "Loosen the rules, or turn an interest back on.");

/** The item's place in the list shows where there is no picture, or it does not load. */
function picture(url, position) {
  const usable = /^(https?:)?\/\/|^data:image\//i.test(url);
  const image = usable && h("img", { src: url, alt: "", loading: "lazy", onerror: () => image.remove() });
  return h("div.picture", { "aria-hidden": "true" }, position + 1, image);
}
