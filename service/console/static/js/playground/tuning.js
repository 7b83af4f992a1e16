// The controls that change the list but not the person.

import { fill, h } from "../dom.js";
import { percent, short } from "../format.js";
import { commaList } from "../typed.js";
import { card, field, select, slider } from "../widgets.js";

const LAMBDAS = [0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1, 2, 5, 10];
const NOVELTIES = Array.from({ length: 21 }, (_, step) => step / 20);
const LENGTHS = ["6", "12", "24", "50", "100"];

/** `onchange` redraws the list; `onrewrite` also reloads the interests, which other fields may change. */
export function tuningPanel(request, onchange, onrewrite) {
  const set = (name, value, then = onchange) => {
    request[name] = value;
    then();
  };
  const lambda = h("div");
  let suggestion;

  /** Only a reply tells the default lambda, which is where the slider starts. An experiment's variant may set it. */
  function suggest({ lambda: value, variant }) {
    if (value === suggestion) return;
    suggestion = value;
    const control = slider({
      label: "Lambda",
      hint: "0 is pure relevance. Larger mixes in more categories.",
      stops: [...new Set([...LAMBDAS, value])].sort((a, b) => a - b),
      value,
      describe: (stop) => (stop === value ? `${short(stop)} (${variant ? "default" : "suggested"})` : short(stop)),
      onchange: (stop) => set("lambda", stop),
    });
    fill(lambda, control);
  }

  const novelty = slider({
    label: "Novelty",
    hint: "Lifts items from the long tail.",
    stops: NOVELTIES,
    value: 0,
    describe: percent,
    onchange: (value) => set("novelty", value),
  });
  const length = select(
    LENGTHS.map((n) => [n, n]),
    String(request.n),
    (n) => set("n", Number(n)),
  );
  const fields = h("input", {
    value: request.fields.join(", "),
    onchange: () => set("fields", commaList(fields.value)),
  });
  const extra = h("textarea", {
    rows: 4,
    spellcheck: "false",
    placeholder: '{"filter": {"price": {"lte": 50}}}',
    onchange: () => set("extra", extra.value, onrewrite),
  });
  const more = h(
    "div.stack",
    null,
    field("List length", length),
    field("Attributes to show", fields),
    field("Other request fields", extra, { hint: "JSON, such as filter, boost, max_per, or a new user's attributes." }),
  );
  const details = h("details", null, h("summary", null, "More options"), more);
  return { element: card({ title: "Tuning" }, lambda, novelty, details), suggest };
}
