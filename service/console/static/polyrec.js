// polyrec in a web page: fills each <polyrec-list> and reports what the visitor does. The manual is docs/browser.md.
(() => {
  "use strict";
  if (customElements.get("polyrec-list")) return;

  const { src, dataset: settings } = document.currentScript;
  const STORED = "polyrec";
  const TIMEOUT_MS = 10_000;
  const KEPT_MS = 24 * 3600_000;
  const MAX_KEPT = 500;
  const EVENTS_PER_CALL = 50; // a request that outlives its page may hold 64 KiB

  let consent = null; // until the site says
  let customer = null;
  const awaitingConsent = [];
  const lists = new Set();
  const stale = new Set();

  const warn = (error) => console.warn(`polyrec: ${error.message}`);
  const randomId = () =>
    Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");

  // What lasts from page to page. Tabs share it, so each use reads it anew. Where storage is blocked, it lasts a page.

  let memory = {};
  let hasStored = false;

  function remember(change) {
    try {
      memory = JSON.parse(localStorage.getItem(STORED)) ?? memory;
    } catch {}
    const recent = (entries = []) => entries.filter(({ time }) => Date.now() - time < KEPT_MS).slice(-MAX_KEPT);
    memory = { visitor: memory.visitor, clicks: recent(memory.clicks), unsent: recent(memory.unsent) };
    const result = change(memory);
    try {
      localStorage.setItem(STORED, JSON.stringify(memory));
      hasStored = true;
    } catch {}
    return result;
  }

  function forget() {
    [memory, hasStored] = [{}, false];
    try {
      localStorage.removeItem(STORED);
    } catch {}
  }

  /** Consent that was withdrawn in another tab, or on a later page, ends here too. */
  function hasConsent() {
    if (hasStored && localStorage.getItem(STORED) === null) run(["consent", false]);
    return consent;
  }

  const identity = () => customer ?? { user_id: remember((kept) => (kept.visitor ??= `pv_${randomId()}`)) };

  // Calls to the service. They run in turn, so that a list knows the events before it.

  async function post(path, body) {
    const address = new URL(path, src);
    address.searchParams.set("key", settings.key); // a header would cost a preflight request
    const response = await fetch(address, {
      method: "POST",
      body: JSON.stringify(body),
      credentials: "omit",
      keepalive: true,
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    const reply = await response.json();
    for (const message of reply.warnings ?? []) warn({ message });
    if (response.ok) return reply;
    const isFinal = response.status < 500 && ![408, 429].includes(response.status);
    throw Object.assign(new Error(reply.error.message), { isFinal, field: reply.error.field });
  }

  /** The service refuses a call for one bad entry. That must not cost the others, so they go again without it. */
  async function postEach(path, entries, bodyOf) {
    for (let left = entries; left.length;) {
      try {
        return { taken: left, ...(await post(path, bodyOf(left))) };
      } catch (error) {
        if (!error.isFinal) throw error;
        warn(error);
        const refused = left[/^\w+\[(\d+)\](?!\.user_token)/.exec(error.field)?.[1]];
        left = refused ? left.filter((entry) => entry !== refused) : [];
      }
    }
    return { taken: [] };
  }

  let isQueued = false;
  // A list's template is not there until the page has been parsed.
  let lastTurn = new Promise((resolve) =>
    document.readyState === "loading" ? document.addEventListener("DOMContentLoaded", resolve) : resolve(),
  );

  function catchUp() {
    if (isQueued) return;
    isQueued = true;
    lastTurn = lastTurn.then(async () => {
      isQueued = false;
      await report().catch(warn);
      await showLists().catch(warn);
    });
  }

  /** The visitor's events go first, since login then moves all that the visitor did to the customer. */
  async function report() {
    const visitor = hasConsent() && remember((kept) => kept.visitor);
    if (visitor) await sendEvents({ user_id: visitor });
    if (visitor && hasConsent() && customer) {
      await post("users/merge", { from: visitor, into: customer.user_id, user_token: customer.user_token });
      if (hasConsent()) remember((kept) => kept.visitor === visitor && delete kept.visitor);
    }
    if (customer) await sendEvents(customer);
  }

  /** An event stays stored until the service has answered for it, so a closed page or an outage does not lose it. */
  async function sendEvents({ user_id, user_token }) {
    while (hasConsent()) {
      const isTheirs = ({ event }) => event.user_id === user_id;
      const due = remember(({ unsent }) => unsent.filter(isTheirs).slice(0, EVENTS_PER_CALL));
      if (!due.length) return;
      await postEach("events", due, (some) => ({ events: some.map(({ event }) => event), user_token }));
      const sent = new Set(due.map(({ id }) => id));
      if (hasConsent()) remember((kept) => (kept.unsent = kept.unsent.filter(({ id }) => !sent.has(id))));
    }
  }

  function track(fields) {
    if (consent === null) awaitingConsent.push(fields);
    if (!hasConsent()) return;
    if (fields.item_id == null) throw new Error(`a ${fields.type} event needs an item_id.`);
    const [id, time, item_id, { user_id }] = [randomId(), Date.now(), String(fields.item_id), identity()];
    remember(({ clicks, unsent }) => {
      if (fields.request_id) clicks.push({ time, item_id, request_id: fields.request_id });
      const { request_id } = clicks.findLast((click) => click.item_id === item_id) ?? {};
      // The service knows an order's lines by the order, so a reloaded confirmation page counts once.
      const event_id = fields.order_id == null ? id : undefined;
      unsent.push({ id, time, event: { event_id, ...fields, item_id, user_id, request_id } });
    });
    catchUp();
  }

  // Lists.

  function refresh(some = lists) {
    for (const list of some) stale.add(list);
    catchUp();
  }

  async function showLists() {
    const due = [...document.querySelectorAll("polyrec-list")].filter((list) => stale.delete(list));
    const mayAsk = hasConsent() || "anonymousLists" in settings;
    const replies = new Map();
    try {
      const asked = due.filter((list) => mayAsk && list.request.item_ids?.length !== 0);
      if (!asked.length) return;
      const person = consent ? { ...identity(), preview: false } : { preview: true };
      const page = (some) => ({ requests: some.map((list) => ({ ...list.request, ...person })), distinct: true });
      const { taken, results } = await postEach("recommend/batch", asked, page);
      taken.forEach((list, index) => replies.set(list, results[index]));
    } finally {
      for (const list of due) if (!stale.has(list)) list.show(replies.get(list));
    }
  }

  const PLACEHOLDER = /\{([\p{L}\p{N}_ .-]+)(?::([A-Z]{3}))?\}/gu;
  const TEXT_ATTRIBUTE = /^(alt|title|value|content|datetime|aria-.+|data-.+)$/;

  function fieldText(item, name, currency) {
    const value = name === "reason" ? item.reason?.text : Object.hasOwn(item, name) ? item[name] : null;
    if (value == null || value === "") return "";
    if (!currency || isNaN(value)) return [value].flat().join(", ");
    return Number(value).toLocaleString(document.documentElement.lang || undefined, { style: "currency", currency });
  }

  /** A field may be a whole address, which must then be a web address, or a part of one, which is escaped. */
  function fillAddress(attribute, item) {
    const address = attribute.value.replace(PLACEHOLDER, (_, name, currency, offset) =>
      (offset ? encodeURIComponent : String)(fieldText(item, name, currency)),
    );
    const { protocol } = Object.assign(document.createElement("a"), { href: address });
    if (address && /^https?:$/.test(protocol)) attribute.value = address;
    else attribute.ownerElement.removeAttributeNode(attribute);
  }

  /** Fields go only where they stay text: never into markup, a script, a style or a handler. */
  function fillIn(node, item) {
    const filled = (text) => text.replace(PLACEHOLDER, (_, name, currency) => fieldText(item, name, currency));
    if (node.nodeType === Node.TEXT_NODE) node.data = filled(node.data);
    if (["script", "style"].includes(node.localName)) return;
    for (const attribute of [...(node.attributes ?? [])].filter(({ value }) => value.match(PLACEHOLDER))) {
      if (["href", "src"].includes(attribute.name)) fillAddress(attribute, item);
      else if (TEXT_ATTRIBUTE.test(attribute.name)) attribute.value = filled(attribute.value);
    }
    for (const child of node.childNodes) fillIn(child, item);
  }

  class List extends HTMLElement {
    static observedAttributes = ["placement", "route", "kind", "item-id", "item-ids"];
    #template;
    #ownContent;

    connectedCallback() {
      lists.add(this);
      refresh([this]);
    }

    disconnectedCallback() {
      lists.delete(this);
      stale.delete(this);
    }

    attributeChangedCallback() {
      if (lists.has(this)) refresh([this]);
    }

    get request() {
      const [placement, route, kind, one, many] = List.observedAttributes.map((name) => this.getAttribute(name));
      const item_ids = one === null && many === null ? undefined : one ? [one] : JSON.parse(many || "[]").map(String);
      return { placement, route: route ?? (item_ids ? "similar" : "recommend"), kind: kind ?? undefined, item_ids };
    }

    /** Without items, it shows what the site put beside the template. */
    show(reply) {
      this.#ownContent ??= [...this.childNodes];
      this.#template ??= this.querySelector("template");
      const isFilled = this.#template && reply?.items.length > 0;
      if (isFilled) this.replaceChildren(this.#render(reply));
      else if (this.hasAttribute("filled")) this.replaceChildren(...this.#ownContent);
      this.toggleAttribute("filled", Boolean(isFilled));
      if (reply) this.dispatchEvent(new CustomEvent("polyrec:list", { bubbles: true, detail: reply }));
    }

    #render({ items, request_id }) {
      const content = this.#template.content.cloneNode(true);
      const pattern = content.querySelector("[data-each]") ?? content.firstElementChild;
      const entries = items.map((item) => {
        const entry = pattern.cloneNode(true);
        fillIn(entry, item);
        const clicked = ({ target, button }) => {
          const isChoice = button < 2 && entry.contains(target.closest("a, button"));
          if (isChoice) track({ item_id: item.item_id, type: "click", request_id });
        };
        // Capturing puts the click before any event that the site's own handler reports.
        for (const type of ["click", "auxclick"]) entry.addEventListener(type, clicked, true);
        return entry;
      });
      pattern.replaceWith(...entries);
      return content;
    }
  }

  // What the site says. It pushes to an array, which works whether or not this script has loaded.

  const COMMANDS = {
    consent(given) {
      if (consent === (given === true)) return;
      consent = given === true;
      if (!consent) forget();
      awaitingConsent.splice(0).forEach((fields) => run(["event", fields]));
      refresh();
    },
    login(id, user_token) {
      if (id == null || id === "") throw new Error("login needs the customer's id.");
      if (customer?.user_id !== String(id)) refresh();
      customer = { user_id: String(id), user_token };
    },
    logout() {
      customer = null;
      forget();
      refresh();
    },
    view: (item_id) => track({ item_id, type: "view" }),
    cart: (item_id) => track({ item_id, type: "cart" }),
    purchase(order, lines) {
      const order_id = order == null ? undefined : String(order);
      for (const { item_id, value } of lines) track({ item_id, type: "purchase", order_id, value });
    },
    event: track,
    refresh: () => refresh(),
  };

  function run(command) {
    try {
      const [name, ...values] = command;
      if (!Object.hasOwn(COMMANDS, name)) throw new Error(`there is no command "${name}".`);
      COMMANDS[name](...values);
    } catch (error) {
      warn(error);
    }
  }

  const queue = Array.isArray(window.polyrec) ? window.polyrec : (window.polyrec = []);
  queue.push = (...commands) => commands.forEach(run);
  queue.push(...queue.splice(0));
  customElements.define("polyrec-list", List);
  // The back button restores a page as it was left, before the click that led away.
  addEventListener("pageshow", ({ persisted }) => persisted && refresh());
})();
