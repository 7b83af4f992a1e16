// Starting an experiment.

import { call } from "../api.js";
import { fill, h } from "../dom.js";
import { commaList } from "../typed.js";
import { button, card, failure, field, form, select } from "../widgets.js";
import { meaning, METRICS } from "./metrics.js";
import { modelChoices, variantFields } from "./variant.js";

const refusal = (control, message) => Object.assign(new Error(message), { control });

/** `state` is the reply of /models. `onclose` gets the started experiment, or nothing if the visitor cancelled. */
export function experimentForm(state, onclose) {
  const metrics = Object.entries(METRICS).map(([key, metric]) => [key, `${metric.title} (${meaning(metric)})`]);
  const controls = {
    name: h("input", { required: true, placeholder: "more-diverse" }),
    placements: h("input", { placeholder: "Every placement" }),
    metric: select(metrics, "click_through"),
  };
  const { name, placements, metric } = controls;
  const variants = [];
  const variantList = h("div.stack.tight");
  const problem = h("div.stack");
  const submit = h("button.primary", null, "Start");

  function addVariant(suggestedName) {
    const remove = () => {
      variants.splice(variants.indexOf(variant), 1);
      variant.element.remove();
      more.focus();
    };
    const variant = variantFields({
      suggestedName,
      models: modelChoices(state),
      isControl: !variants.length,
      onremove: variants.length >= 2 && remove,
      onholdout: () => METRICS[metric.value].outcome || (metric.value = "conversion"),
    });
    variants.push(variant);
    variantList.append(variant.element);
  }

  /** The API takes two variants that are the same, as a test of itself. From a form it is a slip. */
  function refuseTwins() {
    const treatments = variants.map((variant) => {
      const treatment = variant.treatment();
      return JSON.stringify({ ...treatment, model_version: treatment.model_version ?? state.live });
    });
    const names = variants.map((variant) => variant.controls.name.value);
    for (const [at, { controls: own }] of variants.entries()) {
      const twin = treatments.indexOf(treatments[at]);
      if (names.indexOf(names[at]) < at) throw refusal(own.name, "Give each variant a name of its own.");
      if (twin < at) throw refusal(own.strategy, `${names[at]} is the same as ${names[twin]}. Change what it shows.`);
    }
  }

  /** Marks the control that an error is about, and calls it by its label where the API gave a path. */
  function show(error) {
    const [path, number, key] = error.field?.match(/^(?:variants\[(\d+)\]\.)?([a-z_]+)/) ?? [];
    const control = error.control ?? (variants[number]?.controls ?? controls)[key];
    let { message } = error;
    if (control && path && message.startsWith(path)) {
      message = control.labels[0].textContent + message.slice(path.length).replace(/^\./, ": ");
    }
    fill(problem, failure({ message }));
    control?.setAttribute("aria-invalid", "true");
    control?.focus();
  }

  async function start() {
    submit.disabled = true;
    for (const marked of content.querySelectorAll("[aria-invalid]")) marked.removeAttribute("aria-invalid");
    try {
      refuseTwins();
      const body = {
        name: name.value,
        metric: metric.value,
        placements: commaList(placements.value),
        variants: variants.map((variant) => variant.read()),
      };
      onclose(await call("POST", "experiments", { body }));
    } catch (error) {
      show(error);
    }
    submit.disabled = false;
  }

  const more = button("Add a variant", () => addVariant(""));
  const cancel = button("Cancel", () => onclose());
  addVariant("control");
  addVariant("treatment");
  const content = form(
    start,
    h("div.fields", null, field("Name", name), field("Placements", placements), field("Deciding metric", metric)),
    variantList,
    problem,
    h("div.spread", null, more, h("div.row", null, cancel, submit)),
  );
  content.classList.add("variant-form");
  return card(
    { title: "New experiment", lead: "A variant sets defaults. A value given in a request wins over it." },
    content,
  );
}
