// What the playground's controls ask of the API.

import { address } from "../api.js";
import { currentKey } from "../key.js";
import { typedObject } from "../typed.js";

export class Request {
  userId = "";
  added = [];
  lambda = null;
  novelty = null;
  n = 12;
  weights = {};
  fields = ["brand", "price"];
  extra = "";

  get query() {
    return { user_id: this.userId, lambda: this.lambda, n: this.n };
  }

  /** The body that describes the person, without steering. */
  get person() {
    return {
      ...(this.added.length > 0 && { history: this.added.map((item) => item.item_id) }),
      ...typedObject(this.extra, "Other request fields"),
    };
  }

  /** `preview` comes last, so that nothing typed here can record an impression. */
  get body() {
    return {
      ...(this.novelty != null && { novelty: this.novelty }),
      ...(Object.keys(this.weights).length > 0 && { interests: this.weights }),
      fields: ["image_url", ...this.fields],
      explain: true,
      ...this.person,
      preview: true,
    };
  }

  /** For a POSIX shell. It names the key's variable, never the key. */
  get curl() {
    return [
      `curl -X POST ${quoted(address("recommend", this.query))}`,
      currentKey() && '-H "Authorization: Bearer $POLYREC_READ_KEY"',
      "-H 'Content-Type: application/json'",
      `-d ${quoted(JSON.stringify(this.body))}`,
    ]
      .filter(Boolean)
      .join(" \\\n  ");
  }
}

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
