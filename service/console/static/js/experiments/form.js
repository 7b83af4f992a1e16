// Starting an experiment.

import { call } from "../api.js";
import { fill, h } from "../dom.js";
import { commaList, typedObject } from "../typed.js";
import { button, card, failure, field, form, select } from "../widgets.js";
import { METRICS } from "./results.js";

/** `onclose` gets the started experiment, or nothing if the visitor cancelled. */
export function experimentForm(models, onclose) {
  const name = h("input", { required: true, placeholder: "more-diverse" });
  const placements = h("input", { placeholder: "Every placement" });
  const metric = select(Object.entries(METRICS).map(([key, { title }]) => [key, title]));
  const versions = [["", "The live model"], ...models.map(({ version }) => [version, version])];
  const variants = new Set();
  const variantList = h("div.stack.tight");
  const problem = h("div.stack");
  const submit = h("button.primary", null, "Start");

  function addVariant(suggestedName) {
    const remove = () => {
      variants.delete(variant);
      variant.element.remove();
      more.focus();
    };
    const variant = variantFields(suggestedName, versions, variants.size === 0, variants.size >= 2 && remove);
    variants.add(variant);
    variantList.append(variant.element);
  }

  async function start() {
    submit.disabled = true;
    try {
      const body = {
        name: name.value,
        metric: metric.value,
        placements: commaList(placements.value),
        variants: [...variants].map((variant) => variant.read()),
      };
      onclose(await call("POST", "experiments", { body }));
    } catch (error) {
      fill(problem, failure(error));
    }
    submit.disabled = false;
  }

  const more = button("Add a variant", () => addVariant(""));
  addVariant("control");
  addVariant("treatment");
  const content = form(
    start,
    h("div.fields", null, field("Name", name), field("Placements", placements), field("Deciding metric", metric)),
    variantList,
    problem,
    h(
      "div.spread",
      null,
      more,
      h(
        "div.row",
        null,
        button("Cancel", () => onclose()),
        submit,
      ),
    ),
  );
  return card(
    { title: "New experiment", lead: "A variant sets defaults. A value given in a request wins over it." },
    content,
  );
}

function variantFields(suggestedName, versions, isControl, onremove) {
  const name = h("input", { required: true, value: suggestedName });
  const weight = h("input", { type: "number", required: true, min: 0, step: "any", value: 1 });
  const lambda = h("input", { type: "number", min: 0, step: "any", placeholder: "Suggested" });
  const model = select(versions);
  const options = h("input", { placeholder: 'JSON: {"novelty": 0.3}' });
  const fields = [
    field("Variant name", name),
    field("Weight", weight),
    field("Lambda", lambda),
    field("Model", model),
    field("Other defaults", options),
  ];
  const legend = h("legend", null, isControl ? "Control" : "Variant");
  if (onremove) legend.append(" ", button("Remove", onremove, ".link"));
  return {
    element: h("fieldset", { "aria-label": isControl ? "Control" : "Variant" }, legend, h("div.fields", null, fields)),
    read: () => ({
      name: name.value,
      weight: weight.valueAsNumber,
      lambda: lambda.value === "" ? null : lambda.valueAsNumber,
      model_version: model.value || null,
      options: typedObject(options.value, "Other defaults"),
    }),
  };
}
