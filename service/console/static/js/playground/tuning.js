// The controls that change the list but not the person.

import { call } from "../api.js";
import { itemLabel } from "../catalogue.js";
import { fill, h } from "../dom.js";
import { percent, short } from "../format.js";
import { afterTyping } from "../live.js";
import { itemSearch } from "../search.js";
import { button, card, chip, field, select, slider } from "../widgets.js";
import { EVERY_LIST } from "./request.js";
import { setDefault } from "./state.js";

const steps = (count, divisor) => Array.from({ length: count }, (_, step) => step / divisor);
const LAMBDAS = [0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1, 2, 5, 10];
const SLIDERS = [
  { name: "lambda", label: "Lambda", hint: "From pure relevance to variety.", stops: LAMBDAS, text: short },
  { name: "novelty", label: "Novelty", hint: "Lifts items from the long tail.", stops: steps(21, 20), usual: 0 },
  {
    name: "explore",
    label: "New items",
    hint: "The share of places they may take.",
    stops: steps(11, 20),
    usual: 0.05,
  },
];
const LENGTHS = [4, 6, 8, 10, 12, 16, 24, 50, 100];
const LISTS = [
  ["recommend", "Picked for the person"],
  ["trending", "Trending"],
  ["similar alike", "Alternatives to an item"],
  ["similar together", "Chosen along with an item"],
  ["similar", "Both, for an item"],
];
const SEEN = [
  ["As the model learnt", {}],
  ["Leave them out", { include_seen: false }],
  ["Allow them", { include_seen: true }],
  ["Only those: buy it again", { only_seen: true }],
];

/** `onchange` redraws the list; `onrewrite` also reloads the interests, which typed fields may change. */
export function tuningPanel(state, placements, onchange, onrewrite) {
  const set = (name, value) => onchange(setDefault(state, name, value));
  const sliders = SLIDERS.map((spec) => defaultSlider(spec, state, set));
  const savedDefaults = (name) => placements.find((placement) => placement.name === name)?.defaults;
  const variantOptions = variantLookUp();

  /** A slider that has not been moved shows the value in force, which only a reply tells. */
  async function showInherited(reply) {
    const saved = { ...savedDefaults(EVERY_LIST), ...(!state.revision && savedDefaults(state.route)) };
    const ofVariant = await variantOptions(reply);
    for (const { name, usual, inherit } of sliders) {
      const source = name in ofVariant ? "variant" : name in saved || name !== "lambda" ? "default" : "suggested";
      inherit(name === "lambda" ? reply.lambda : (ofVariant[name] ?? saved[name] ?? usual), source);
    }
  }

  const extra = h(
    "textarea",
    { rows: 3, spellcheck: "false", placeholder: '{"attributes": {"area": "city"}}' },
    state.extra,
  );
  extra.addEventListener("input", () => (state.extra = extra.value));
  extra.addEventListener("input", afterTyping(onrewrite));
  const hint = "JSON, such as context or a new user's attributes. A placement does not save it.";
  const more = [h("summary", null, "More options"), field("Other request fields", extra, { hint })];
  const element = card(
    { title: "Tuning" },
    listChoice(state, onchange),
    sliders.map((each) => each.element),
    field("Items they have had", seenChoice(state, onchange)),
    field(
      "List length",
      lengthChoice(state.defaults.n, (n) => set("n", n)),
    ),
    h("details", { open: Boolean(state.extra) }, more),
  );
  return { element, showInherited };
}

/** Gives a function from a reply to what its variant sets. */
function variantLookUp() {
  const known = new Map();
  return async ({ experiment, variant }) => {
    if (!variant) return {};
    if (!known.has(experiment))
      for (const { name, variants } of (await call("GET", "experiments")).experiments) known.set(name, variants);
    const { lambda, options } = known.get(experiment)?.find(({ name }) => name === variant) ?? {};
    return { ...options, ...(lambda != null && { lambda }) };
  };
}

function defaultSlider({ name, label, hint, stops, text = percent, usual }, state, set) {
  const element = h("div");
  const isSet = () => name in state.defaults;
  let inherited = { value: usual ?? 0, source: "default" };

  function draw() {
    const value = state.defaults[name] ?? inherited.value;
    const describe = (stop) => (isSet() ? text(stop) : `${text(stop)} (${inherited.source})`);
    const reset = button(
      "Reset",
      () => draw(set(name, null)).querySelector("input").focus(),
      ".link.small",
      `Reset ${label}`,
    );
    reset.hidden = !isSet();
    const onchange = (stop) => {
      reset.hidden = false;
      set(name, stop);
    };
    const all = [...new Set([...stops, value])].sort((a, b) => a - b);
    return fill(element, slider({ label, hint, stops: all, value, describe, onchange, aside: reset }));
  }

  function inherit(value, source) {
    if (isSet() || (value === inherited.value && source === inherited.source)) return;
    inherited = { value, source };
    const hadFocus = element.contains(document.activeElement);
    draw();
    if (hadFocus) element.querySelector("input").focus();
  }

  return { name, usual, inherit, element: draw() };
}

function listChoice(state, onchange) {
  const chosen = h("ul.chips");
  const search = itemSearch("The item", (item) => onchange(show({ item: item.item_id })));
  const about = h("div.stack.tight", null, search, chosen);

  function show(changes) {
    Object.assign(state, changes);
    about.hidden = state.route !== "similar";
    fill(chosen, state.item !== "" && chip(itemLabel(state.item)));
  }

  const current = [state.route, state.route === "similar" && state.defaults.kind].filter(Boolean).join(" ");
  const choice = select(LISTS, current, (value) => {
    const [route, kind] = value.split(" ");
    setDefault(state, "kind", kind);
    show({ route });
    onchange();
  });
  show();
  return [field("List", choice), about];
}

function seenChoice(state, onchange) {
  const { only_seen, include_seen } = state.defaults;
  const [current] = SEEN.find(([, given]) => (only_seen ? given.only_seen : given.include_seen === include_seen));
  const choices = SEEN.map(([text]) => [text, text]);
  return select(choices, current, (text) => {
    for (const name of ["include_seen", "only_seen"]) setDefault(state, name, new Map(SEEN).get(text)[name]);
    onchange();
  });
}

function lengthChoice(current, onchange) {
  const lengths = [...new Set([...LENGTHS, current ?? LENGTHS[0]])].sort((a, b) => a - b);
  const choices = [["", "The default"], ...lengths.map((n) => [n, String(n)])];
  return select(choices, current, (n) => onchange(n ? Number(n) : null));
}
