// One model's report: the page that the server draws, shown in place.

import { actionButton } from "../actions.js";
import { send } from "../api.js";
import { download, h } from "../dom.js";

export async function reportView(version) {
  const html = await (await send("GET", "models/report", { query: { version } })).text();
  const save = async () => download(`polyrec-${version}.html`, new Blob([html], { type: "text/html" }));
  const title = h("div.spread", null, h("h2", null, `Report of ${version}`), actionButton("Download report", save));
  return [title, embedded(html)];
}

/** The server has escaped all text. A shadow tree keeps the page's styles apart from the console's. */
function embedded(html) {
  const [, style, article] = html.match(/<style>(.*?)<\/style>.*?(<article>.*<\/article>)/s);
  const [host, sheet] = [h("div"), new CSSStyleSheet()];
  sheet.replaceSync(style);
  Object.assign(host.attachShadow({ mode: "open" }), { adoptedStyleSheets: [sheet], innerHTML: article });
  return host;
}
