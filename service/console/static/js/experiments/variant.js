// One variant's part of the form.

import { h } from "../dom.js";
import { typedObject } from "../typed.js";
import { button, field, select } from "../widgets.js";

const KINDS = [
  ["", "Personal lists"],
  ["popular", "Bestsellers"],
  ["holdout", "No list (hold-out)"],
];

/** The choices of a model: each version that can be served, newest first, with what one should know of it. */
export function modelChoices({ models }) {
  const choice = ({ version, live, report }) => {
    const marks = [live && "live now", report?.gate?.passed === false && "failed the gate"].filter(Boolean);
    return [version, marks.length ? `${version} (${marks.join(", ")})` : version];
  };
  const usable = models.filter((model) => !model.problem);
  return [["", "Whichever is live"], ...usable.toReversed().map(choice)];
}

/** `controls` are keyed by the API's field names. */
export function variantFields({ suggestedName, models, isControl, onremove, onholdout }) {
  const controls = {
    name: h("input", { required: true, value: suggestedName }),
    weight: h("input", { type: "number", required: true, min: 0, step: "any", value: 1 }),
    strategy: select(KINDS, "", choose),
    lambda: h("input", { type: "number", min: 0, step: "any", placeholder: "Suggested" }),
    model_version: select(models),
    options: h("input", { placeholder: 'JSON: {"novelty": 0.3}' }),
  };
  const { name, weight, strategy, lambda, model_version, options } = controls;

  function choose(kind) {
    for (const control of [lambda, model_version, options]) control.disabled = kind === "holdout";
    if (kind === "holdout") onholdout();
  }

  function typedOptions() {
    try {
      return typedObject(options.value, "Other defaults");
    } catch (error) {
      throw Object.assign(error, { control: options });
    }
  }

  /** All that its users would notice. */
  function treatment() {
    if (strategy.value === "holdout") return { holdout: true };
    return {
      strategy: strategy.value || null,
      lambda: lambda.value === "" ? null : lambda.valueAsNumber,
      model_version: model_version.value || null,
      options: typedOptions(),
    };
  }

  const fields = [
    field("Variant name", name),
    field("Weight", weight),
    field("Shows", strategy),
    field("Lambda", lambda),
    field("Model", model_version),
    field("Other defaults", options),
  ];
  const role = isControl ? "Control" : "Variant";
  const legend = h("legend", null, role, onremove && [" ", button("Remove", onremove, ".link")]);
  return {
    element: h("fieldset", { "aria-label": role }, legend, h("div.fields", null, fields)),
    controls,
    treatment,
    read: () => ({ name: name.value, weight: weight.valueAsNumber, ...treatment() }),
  };
}
