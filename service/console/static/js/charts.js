// Chart.js charts in the page's colours.

import "../vendor/chart.js/chart.umd.min.js";
import { fill, h } from "./dom.js";
import { series } from "./theme.js";

/** A canvas cannot read CSS variables, so have the browser resolve them. */
export function resolved(colour) {
  const probe = document.body.appendChild(h("span"));
  probe.style.color = colour;
  const value = getComputedStyle(probe).color;
  probe.remove();
  return value;
}

export function painted(number) {
  const colour = resolved(series(number));
  return { borderColor: colour, backgroundColor: colour };
}

/** Owns a chart while it is on the page, and draws it again when the theme changes. */
class ChartView extends HTMLElement {
  #chart;

  #draw = () => {
    this.#chart?.destroy();
    const { defaults } = Chart;
    defaults.color = resolved("var(--muted)");
    defaults.borderColor = resolved("var(--line)");
    defaults.font.family = getComputedStyle(this).fontFamily;
    this.#chart = new Chart(this.firstChild, this.configure());
  };

  connectedCallback() {
    addEventListener("themechange", this.#draw);
    this.#draw();
  }

  disconnectedCallback() {
    removeEventListener("themechange", this.#draw);
    this.#chart?.destroy();
  }
}

customElements.define("chart-view", ChartView);
Object.assign(Chart.defaults, { animation: false, maintainAspectRatio: false, locale: "en" });
Object.assign(Chart.defaults.plugins.legend, { position: "bottom" });
Object.assign(Chart.defaults.plugins.legend.labels, { usePointStyle: true, boxHeight: 7, padding: 14 });

/** `configure` returns a Chart.js configuration; `description` stands in for it in a screen reader. */
export function chart(description, configure) {
  const view = Object.assign(h("chart-view"), { configure });
  return fill(view, h("canvas", { role: "img", "aria-label": description }));
}
