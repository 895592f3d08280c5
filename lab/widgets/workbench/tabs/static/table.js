// The table of the selected step. The kernel sends it as escaped HTML.
import { element } from "../../../static/dom.js";
import { oneTabStop } from "../../../static/focus.js";
import { forceButton, tokenButtons } from "../../static/token_buttons.js";

export function panel(link) {
  const table = element("div", { class: "sl-inspected" });
  const markTabStop = oneTabStop(table, "button, tbody th[tabindex]", "tr");

  function addTokenButtons(row) {
    const token = Number(row.dataset.token);
    const label = row.cells[0].firstElementChild;
    const name = label.textContent;
    if (link.readOnly) {
      row.cells[0].tabIndex = -1; // there is nothing to press, but the row's reason can be read
      return;
    }
    row.cells[0].append(forceButton(link, token, name, label));
    row.cells[1]?.append(tokenButtons(link, token, name));
  }
  function addStageButton(heading, selected) {
    const index = Number(heading.dataset.stage);
    heading.classList.toggle("sl-chosen", index === selected);
    const state = {
      "aria-label": `Stage ${index + 1}: ${heading.firstElementChild.textContent}`,
      "aria-pressed": String(index === selected),
    };
    heading.append(element("button", { type: "button", ...state }, ...heading.childNodes));
  }

  table.addEventListener("click", ({ target }) => {
    const stage = target.closest("[data-stage]");
    if (stage) link.send({ action: "stage", index: Number(stage.dataset.stage) });
  });
  function explain({ target }) {
    // The selected stage is explained under the table.
    const why = target.closest("[data-why]:not(th.sl-chosen)")?.dataset.why;
    if (why) table.querySelector(".sl-why").textContent = why;
  }
  for (const name of ["pointerover", "focusin"]) table.addEventListener(name, explain);

  let scrolled = 0; // tracked here, since reading scrollLeft at each update would force a layout
  table.addEventListener("scroll", ({ target }) => (scrolled = target.scrollLeft), true);

  link.watch("inspection", (step) => {
    table.innerHTML = step.table;
    table.querySelectorAll("[data-token]").forEach(addTokenButtons);
    for (const heading of table.querySelectorAll("[data-stage]")) addStageButton(heading, step.column);
    markTabStop();
    if (scrolled) table.querySelector(".sl-scroll")?.scrollTo(scrolled, 0);
  });
  return table;
}
