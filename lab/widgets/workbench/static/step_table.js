// The table of the selected step. The kernel sends it as escaped HTML.
import { button, element, errorBox, show } from "../../static/dom.js";
import { tokenButtons } from "./token_buttons.js";

export function stepTablePanel(link) {
  const heading = element("h3");
  const table = element("div", { class: "sl-inspected" });
  const preview = (on) => () => link.send({ action: "preview", on });
  const asDrawn = button("As drawn", "The chain that drew this token", preview(false));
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

  const scales = { probability: "Probability", "log-probability": "ln probability", logit: "Logit" };
  const scale = element(
    "select",
    {
      "aria-label": "Scale",
      title: "What the table's cells and the before and after chart show",
      hidden: link.readOnly,
      onchange: () => link.send({ action: "scale", value: scale.value }, scale),
    },
    ...Object.entries(scales).map(([value, label]) => element("option", { value }, label)),
  );
  link.watch("selection", (selection) => show(scale, selection.scale));

  function addTokenButtons(row) {
    const token = Number(row.dataset.token);
    const label = row.cells[0].firstElementChild;
    const name = label.textContent;
    const force = () => link.send({ action: "force", token });
    const attributes = { class: "sl-force", "aria-label": `Force ${name}` };
    row.cells[0].append(button(label, `Force ${name} (id ${token}) here`, force, attributes));
    row.cells[1]?.append(tokenButtons(link, token, name));
  }

  table.addEventListener("click", ({ target }) => {
    const stage = target.closest("[data-stage]");
    if (stage) link.send({ action: "stage", index: Number(stage.dataset.stage) });
  });
  table.addEventListener("pointerover", ({ target }) => {
    const why = target.closest("[data-why]")?.dataset.why;
    if (why) table.querySelector(".sl-why").textContent = why;
  });

  let scrolled = 0; // tracked here, since reading scrollLeft at each update would force a layout
  table.addEventListener("scroll", ({ target }) => (scrolled = target.scrollLeft), true);

  function showButtons() {
    rewind.hidden = link.readOnly || link.get("inspection").position == null;
    next.hidden = !link.get("inspection").chosen;
  }
  link.watch("status", showButtons);
  link.watch("inspection", (step) => {
    heading.textContent = step.heading;
    table.innerHTML = step.table;
    if (link.readOnly) table.querySelector(`[data-stage="${step.stage}"]`)?.classList.add("sl-chosen");
    else table.querySelectorAll("[data-token]").forEach(addTokenButtons);
    if (scrolled) table.querySelector(".sl-scroll")?.scrollTo(scrolled, 0);
    versions.hidden = !step.outdated;
    asDrawn.setAttribute("aria-pressed", !step.previewing);
    previewed.setAttribute("aria-pressed", step.previewing);
    showButtons();
  });

  const header = element("header", {}, heading, versions, rewind, next, scale);
  return element("section", { class: "sl-inspector" }, header, errorBox(link, "view"), table);
}
