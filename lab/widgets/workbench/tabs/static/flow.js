// The flow: the selected step's probability as ribbons, from the raw model through each stage to the draw.
import { element, svgElement } from "../../../static/dom.js";
import { oneTabStop } from "../../../static/focus.js";
import { forceButton, tokenButtons } from "../../static/token_buttons.js";
import { columnMarks, drawHeading, endLabels, isRemoved, isSearched } from "./flow/labels.js";
import { measure, stacks } from "./flow/layout.js";
import { shapes } from "./flow/picture.js";

const HINT = "Each ribbon is as wide as its token’s probability. Click a ribbon, or a stage’s name.";

/** What became of a ribbon's token, and what can be done with it. */
function story(link, ribbon) {
  const { token, label, percents, why } = ribbon;
  const { verdict } = link.get("inspection").flow;
  const end = verdict && !isSearched(verdict) ? "at the draw" : "after these stages";
  const name = token === null ? label : `“${label}”`;
  const text = `${percents[0] ?? "0%"} under the raw model, and ${percents.at(-1) ?? "none"} ${end}. ${why}`;
  const words = element("span", { title: text }, element("b", {}, `${name}: `), text);
  if (token === null || link.readOnly) return [words];
  return [words, forceButton(link, token, label, "Force"), tokenButtons(link, token, label)];
}

export function panel(link) {
  const fadeId = `sl-fade-${Math.random().toString(36).slice(2)}`;
  const picture = element("div", { class: "sl-flow-picture", role: "group", "aria-label": "The flow" });
  const caption = element("div", { class: "sl-flow-caption" });
  const markTabStop = oneTabStop(picture, "button");
  let box = null;
  let selected; // a token's id, null for the other tokens, or undefined
  let shownStory = null;

  function showSelected() {
    const { flow } = link.get("inspection");
    if (!flow) return;
    const index = flow.ribbons.findIndex(({ token }) => token === selected);
    picture.classList.toggle("sl-has-selected", index >= 0);
    for (const node of picture.querySelectorAll("[data-ribbon]")) {
      const isSelected = Number(node.dataset.ribbon) === index;
      node.classList.toggle("sl-selected", isSelected);
      if (node.matches("button")) node.setAttribute("aria-pressed", isSelected);
    }
    // A forced token that the chain would have removed is explained unasked.
    const forbidden = flow.ribbons.find((ribbon) => ribbon.chosen && isRemoved(ribbon));
    const ribbon = flow.ribbons[index] ?? forbidden;
    const latest = JSON.stringify([ribbon, flow.verdict]);
    if (latest === shownStory) return;
    shownStory = latest;
    caption.replaceChildren(
      ...(ribbon ? story(link, ribbon) : [element("span", { class: "sl-hint" }, HINT)]),
    );
  }

  function draw() {
    const { flow, column: stage } = link.get("inspection");
    if (!box?.width) return; // hidden: the observer draws it once it has a size
    if (!flow) {
      for (const node of [picture, caption]) node.replaceChildren();
      shownStory = null;
      return;
    }
    const sizes = measure(flow, box);
    const bands = stacks(flow, sizes.height);
    const [first, last] = [false, true].map((isLast) => endLabels(flow, bands, sizes, isLast));
    const svg = svgElement(
      "svg",
      { width: sizes.width, height: sizes.floor, style: `top:${sizes.head}px`, "aria-hidden": "true" },
      ...first.leaders,
      ...last.leaders,
      ...shapes(flow, bands, sizes, fadeId),
    );
    const marks = flow.columns.map((column, at) => columnMarks(link, column, at, sizes, stage));
    picture.style.cssText = [
      `font-size:${sizes.fontSize}px`,
      `--name-size:${sizes.nameSize}px`,
      `--head:${sizes.head}px`,
      `--ribbons:${flow.ribbons.length}`,
    ].join(";");
    picture.replaceChildren(
      ...marks.map(({ head }) => head),
      drawHeading(flow, sizes),
      svg,
      ...marks.map(({ foot }) => foot),
      ...first.labels,
      ...last.labels,
    );
    markTabStop();
    showSelected();
  }

  picture.addEventListener("click", ({ target }) => {
    if (target.closest(".sl-flow-head")) return;
    const { token } =
      link.get("inspection").flow?.ribbons[target.closest("[data-ribbon]")?.dataset.ribbon] ?? {};
    selected = token === selected ? undefined : token;
    showSelected();
  });
  const observer = new ResizeObserver(([{ contentRect }]) => {
    box = {
      width: contentRect.width,
      height: contentRect.height,
      fontFamily: getComputedStyle(picture).fontFamily,
    };
    draw();
  });
  observer.observe(picture);
  link.onClose(() => observer.disconnect());
  link.watch("inspection", draw);
  return element("div", { class: "sl-flow" }, picture, caption);
}
