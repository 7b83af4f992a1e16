// Who the list is for: a stored user, a visitor made of clicked items, or both.

import { call } from "../api.js";
import { fill, h } from "../dom.js";
import { count, itemName } from "../format.js";
import { liveView } from "../live.js";
import { button, card, field, form } from "../widgets.js";
import { itemSearch } from "./search.js";

const LATEST_SHOWN = 4;

export function personPanel(request, onchange) {
  const userId = h("input", { value: request.userId, placeholder: "Anonymous visitor", autocomplete: "off" });
  const stored = liveView(() => storedUser(request.userId));
  const added = h("ul.chips", { "aria-label": "Added items" });
  const search = itemSearch("Add items to the history", add);

  function chooseUser() {
    request.userId = userId.value;
    history.replaceState(null, "", `#playground?${new URLSearchParams({ user: request.userId })}`);
    stored.refresh();
    onchange();
  }

  function setAdded(items) {
    request.added = items;
    fill(added, items.map(chip));
    onchange();
  }

  function add(item) {
    setAdded([...request.added, item]);
  }

  function chip(item, position) {
    const remove = () => {
      setAdded(request.added.toSpliced(position, 1));
      search.querySelector("input").focus();
    };
    return h(
      "li",
      null,
      h("span.clamp", null, itemName(item)),
      button("×", remove, ".quiet", `Remove ${itemName(item)}`),
    );
  }

  stored.refresh();
  const user = form(chooseUser, field("User id", userId, { action: h("button", null, "Show") }));
  return { element: card({ title: "Person" }, user, stored.element, search, added), add };
}

async function storedUser(userId) {
  if (!userId) return h("small", null, "The demo shop's users are u1, u2 and so on.");
  const user = await call("GET", "users", { query: { user_id: userId }, optional: true }).catch((error) => {
    if (error.status === 404) return { history: [], attributes: {} };
    if (error.status === 403) return null;
    throw error;
  });
  if (!user) return h("small", null, "Showing a user's history takes the admin key.");
  const attributes = Object.entries(user.attributes).map(([name, value]) => `${name}: ${value}`);
  const newestFirst = new Set(user.history.map((event) => event.item_id).reverse());
  const latest = await Promise.all([...newestFirst].slice(0, LATEST_SHOWN).map(lookUp));
  const events = latest.length ? `${count(user.history.length)} stored events. Latest items:` : "No stored events.";
  return h(
    "div.stack.tight",
    null,
    attributes.length > 0 && h("small.clamp", null, attributes.join(" · ")),
    h("small", null, events),
    h(
      "ul.chips",
      { "aria-label": "Latest items" },
      latest.map((item) => h("li", null, h("span.clamp", null, itemName(item)))),
    ),
  );
}

// An event may name an item that the catalogue lacks. Its id then serves as its name.
const lookUp = (item_id) => call("GET", "items", { query: { item_id } }).catch(() => ({ item_id }));
