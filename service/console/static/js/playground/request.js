// What the playground's state asks of the API.

import { address } from "../api.js";
import { currentKey } from "../key.js";
import { isComplete, statusOf } from "../rules/words.js";
import { typedObject } from "../typed.js";

export const EVERY_LIST = "*";

export class Request {
  /** The person's interests by label, once they have loaded. */
  interests = new Map();

  constructor(state, fields) {
    this.state = state;
    this.has = (name) => fields.some((field) => field.name === name);
  }

  /** A new placement starts with what a product card usually shows. */
  get fields() {
    const { defaults, revision } = this.state;
    return defaults.fields ?? (revision ? [] : ["image_url", "url", "brand", "price"].filter(this.has));
  }

  get query() {
    const { user, route, item, defaults } = this.state;
    const about = route === "similar" && { item_id: item, kind: defaults.kind };
    return { user_id: user, lambda: defaults.lambda, n: defaults.n, ...about };
  }

  /** The body that describes the person, without steering. */
  get person() {
    const { history = this.state.added, attributes } = this.#typed;
    return { ...(history.length > 0 && { history }), attributes };
  }

  /** `preview` comes last, so that nothing typed here can record an impression. */
  get body() {
    const { defaults, weights, revision } = this.state;
    const { n, lambda, kind, ...options } = defaults;
    const steered = [...this.interests].filter(([label]) => Object.hasOwn(weights, label));
    const interests = Object.fromEntries(steered.map(([label, { interest }]) => [interest, weights[label]]));
    return {
      ...options,
      ...(steered.length > 0 && { interests }),
      ...(this.#rules.length > 0 && { rules: this.#rules }),
      // Under its own name, the saved version's rules would add to those being edited.
      ...(revision > 0 && { placement: EVERY_LIST }),
      fields: [...new Set([...["image_url"].filter(this.has), ...this.fields])],
      explain: true,
      ...this.person,
      ...this.#typed,
      preview: true,
    };
  }

  get #typed() {
    return typedObject(this.state.extra, "Other request fields");
  }

  get #rules() {
    const { rules, on } = this.state;
    const complete = rules.filter(isComplete).map((rule) => ({ ...rule, name: rule.name.trim() || "unnamed" }));
    if (!on) return complete;
    const inForce = complete.filter((rule) => statusOf(rule, Date.parse(on)) === "Running");
    return inForce.map(({ from, until, ...undated }) => undated);
  }

  /** For a POSIX shell. It names the key's variable, never the key. */
  get curl() {
    return [
      `curl -X POST ${quoted(address(this.state.route, this.query))}`,
      currentKey() && '-H "Authorization: Bearer $POLYREC_READ_KEY"',
      "-H 'Content-Type: application/json'",
      `-d ${quoted(JSON.stringify(this.body))}`,
    ]
      .filter(Boolean)
      .join(" \\\n  ");
  }
}

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
