// The selected step: its table, and the tabs beside it.
import { button, element } from "../../static/dom.js";
import { stepTablePanel } from "./step_table.js";

export function stepPanel(link, { bar, errors, panel }) {
  const charts = element("section", { class: "sl-step-charts" }, bar, errors, panel);
  const column = element("div", { class: "sl-column sl-table-first" }, stepTablePanel(link), charts);

  // Where there is no room for both, the table is one more tab, so that either stays beside the sliders.
  const table = button("Table", "The likeliest tokens, stage by stage", null, { class: "sl-table-tab" });
  bar.append(table);
  bar.addEventListener("click", ({ target }) => {
    if (target !== bar) column.classList.toggle("sl-table-first", target === table);
  });
  let stage = null;
  link.watch("inspection", (step) => {
    const latest = step.stage ?? null;
    if (latest !== stage) column.classList.toggle("sl-table-first", latest === null);
    stage = latest;
  });
  return column;
}
