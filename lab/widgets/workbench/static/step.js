// What stands above and below each of the selected step's views: its heading, and the selected stage's working.
import { button, element, show, showHtml } from "../../static/dom.js";

const SCALES = { probability: "Probability", "log-probability": "ln probability", logit: "Logit" };

function stepButtons(link) {
  const preview = (on) => () => link.send({ action: "preview", on });
  const asDrawn = button("As drawn", "The chain that gave this token", preview(false));
  const previewed = button("Preview", "The chain as it is now. The text does not change.", preview(true));
  const versions = element("span", { class: "sl-toggle" }, asDrawn, previewed);
  const rewind = button(
    "Rewind",
    "Remove this token and all after it from the text. They stay as a branch.",
    () => link.send({ action: "rewind", position: link.get("inspection").position }),
  );
  const next = button("To the end", "Show the step for the next token", () =>
    link.send({ action: "select", position: null }),
  );
  link.watch("inspection", (step) => {
    versions.hidden = !step.outdated;
    asDrawn.textContent = step.searched ? "As taken" : "As drawn";
    asDrawn.setAttribute("aria-pressed", Boolean(step.outdated && !step.previewing));
    previewed.setAttribute("aria-pressed", Boolean(step.previewing));
    rewind.hidden = step.position == null;
    next.hidden = !step.chosen;
  });

  const scale = element(
    "select",
    {
      class: "sl-scale",
      "aria-label": "Scale",
      title: "What the table's cells and the before and after chart show",
      onchange: () => link.send({ action: "scale", value: scale.value }, scale),
    },
    ...Object.entries(SCALES).map(([value, label]) => element("option", { value }, label)),
  );
  link.watch("selection", (selection) => show(scale, selection.scale));
  return [versions, rewind, next, scale];
}

export function stepHeading(link) {
  const heading = element("h3");
  link.watch("inspection", (step) => (heading.textContent = step.heading));
  return element("header", { class: "sl-inspector" }, heading, ...(link.readOnly ? [] : stepButtons(link)));
}

/** The selected stage's formula and code. The kernel sends them as escaped HTML. */
export function stageWorking(link) {
  const working = element("div", { class: "sl-stage-working" });
  link.watch("working", (html) => showHtml(working, html));
  return working;
}
