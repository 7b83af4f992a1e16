// Who the list is for: a stored user, a visitor made of clicked items, or both.

import { call } from "../api.js";
import { itemLabel } from "../catalogue.js";
import { fill, h } from "../dom.js";
import { count } from "../format.js";
import { onKeyChange } from "../key.js";
import { afterTyping, liveView } from "../live.js";
import { itemSearch } from "../search.js";
import { card, chip, field, form } from "../widgets.js";

const LATEST_SHOWN = 4;

export function personPanel(state, onchange) {
  const userId = h("input", { value: state.user, placeholder: "Anonymous visitor", autocomplete: "off" });
  const stored = liveView(() => storedUser(state.user));
  const added = h("ul.chips", { "aria-label": "Added items" });
  const search = itemSearch("Add items to the history", (item) => add(item.item_id));
  const add = (itemId) => setAdded([...state.added, itemId]);
  const showAdded = () => fill(added, state.added.map(addedChip));

  function showUser() {
    stored.refresh();
    onchange();
  }

  function setAdded(itemIds) {
    state.added = itemIds;
    showAdded();
    onchange();
  }

  function addedChip(itemId, position) {
    return chip(itemLabel(itemId), () => {
      setAdded(state.added.toSpliced(position, 1));
      search.querySelector("input").focus();
    });
  }

  userId.addEventListener("input", () => Object.assign(state, { user: userId.value, weights: {} }));
  userId.addEventListener("input", afterTyping(showUser));
  onKeyChange(stored.element, stored.refresh);
  stored.refresh();
  const user = form(showUser, field("User id", userId));
  return { element: card({ title: "Person" }, user, stored.element, search, showAdded()), add };
}

async function storedUser(userId) {
  if (!userId) return h("small", null, "The demo shop's users are u1, u2 and so on.");
  const user = await call("GET", "users", { query: { user_id: userId }, optional: true }).catch((error) => {
    if (error.status === 404) return { history: [], attributes: {} };
    if ([401, 403].includes(error.status)) return null;
    throw error;
  });
  if (!user) return h("small", null, "Showing a user's history takes the admin key.");
  const attributes = Object.entries(user.attributes).map(([name, value]) => `${name}: ${value}`);
  const newestFirst = new Set(user.history.map((event) => event.item_id).reverse());
  const latest = [...newestFirst].slice(0, LATEST_SHOWN).map((itemId) => chip(itemLabel(itemId)));
  const events = latest.length ? `${count(user.history.length)} stored events. Latest items:` : "No stored events.";
  return h(
    "div.stack.tight",
    null,
    attributes.length > 0 && h("small.clamp", null, attributes.join(" · ")),
    h("small", null, events),
    h("ul.chips", { "aria-label": "Latest items" }, latest),
  );
}
