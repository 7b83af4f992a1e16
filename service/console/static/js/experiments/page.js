import { call } from "../api.js";
import { fill } from "../dom.js";
import { keepFresh, liveView } from "../live.js";
import { button, empty, page, toast } from "../widgets.js";
import { experimentForm } from "./form.js";
import { experimentCard } from "./results.js";

export function render() {
  const view = liveView(async () => {
    const { experiments } = await call("GET", "experiments");
    if (!experiments.length) {
      return empty(
        "No experiments yet",
        "Compare your lists with bestsellers, with no list, or with other settings, on real users.",
      );
    }
    return experiments.map((experiment) => experimentCard(experiment, view.refresh));
  });

  const editor = liveView(async () => experimentForm(await call("GET", "models"), close));

  async function open() {
    if (!editor.element.querySelector("form")) await editor.refresh();
    editor.element.querySelector("input")?.focus();
  }

  function close(started) {
    fill(editor.element);
    opener.focus();
    if (!started) return;
    toast(`${started.name} is running.`);
    view.refresh();
  }

  const opener = button("New experiment", open, ".primary");
  keepFresh(view);
  const lead = "Each user keeps one variant. The intervals stay valid however often you look.";
  return page(
    { title: "Experiments", lead, actions: [button("Refresh", view.refresh), opener] },
    editor.element,
    view.element,
  );
}
