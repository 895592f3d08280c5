// The flow: the selected step's probability as ribbons, from the raw model through each stage to the draw.
import { button, element, svgElement } from "../../../static/dom.js";
import { oneTabStop } from "../../../static/focus.js";
import { forceButton, tokenButtons } from "../../static/token_buttons.js";
import { shapes, spreadOut, stacks } from "./flow_picture.js";

const HINT = "Each ribbon is as wide as its token’s probability. Click a ribbon, or a stage’s name.";
const NARROWEST_STAGE = 64;
const LEADER = 20; // the length of the line from a label to its ribbon
const LONGEST_LABEL = 13;

const clamp = (low, value, high) => Math.max(low, Math.min(value, high));

/** Where the parts go, in a box of this size. With too many stages to fit, it is wider than the box. */
function measure(flow, box) {
  // From the width alone, so that the columns hold still under a slider, and when a formula opens below.
  const fontSize = Math.floor(clamp(13, box.width / 61, 22));
  const margin = Math.round((0.6 * LONGEST_LABEL + 3.6) * fontSize + LEADER);
  const spans = Math.max(flow.columns.length - 1, 1);
  const span = Math.max((box.width - 2 * margin) / spans, NARROWEST_STAGE);
  const head = Math.round(2.7 * fontSize);
  const floor = Math.floor(box.height - head - 1.3 * fontSize);
  return {
    fontSize,
    margin,
    span,
    head,
    floor,
    height: floor - clamp(30, 0.13 * floor, 64),
    width: Math.floor(2 * margin + spans * span),
    xs: flow.columns.map((_, at) => margin + at * span),
  };
}

/** A stage's name stands over the stretch in which it acts, and what it removed under that. */
function stageMarks(link, column, at, { xs, span, margin }, selected) {
  const [name, setting] = column.title.split(/\((.*)\)$/);
  const place = at ? `left:${xs[at - 1]}px;width:${span}px` : `left:0;width:${margin - LEADER}px`;
  const style = `${place};--letters:${Math.max(...name.split(/(?=[A-Z][a-z])|_/).map((word) => word.length))}`;
  const title = [element("b", {}, at ? name : "Raw model"), element("span", {}, setting ?? "")];
  const foot = element(
    "div",
    { class: "sl-flow-foot", style: place },
    element(column.cuts ? "b" : "i", { title: column.cuts && "The probability that it removed" }, column.note),
    element("span", {}, column.kept),
  );
  if (column.stage === null) return [element("div", { class: "sl-flow-head", style }, ...title), foot];
  const head = button("", column.summary, () => link.send({ action: "stage", index: column.stage }), {
    class: `sl-flow-head${column.enabled ? "" : " sl-off"}`,
    style,
    "aria-label": `Stage ${column.stage + 1}: ${name}`,
    "aria-pressed": String(column.stage === selected),
  });
  head.append(...title);
  return [head, foot];
}

/** The labels at one end of the ribbons, and the lines that lead to them. */
function endLabels(flow, bands, { xs, margin, head, height, fontSize }, isLast) {
  const at = isLast ? xs.length - 1 : 0;
  const present = [...flow.ribbons.keys()].filter((index) => flow.ribbons[index].widths[at] !== null);
  const middles = present.map((index) => bands[at][index].top + bands[at][index].height / 2);
  const pitch = Math.min(1.3 * fontSize, (height + fontSize) / present.length);
  const places = spreadOut(middles, pitch, height + fontSize);
  const [near, far] = [3, LEADER - 2].map((by) => xs[at] + (isLast ? by : -by));
  const labels = [];
  const leaders = [];
  present.forEach((index, row) => {
    const ribbon = flow.ribbons[index];
    const drawn = ribbon.token !== null && ribbon.token === flow.token;
    const text = isLast ? ribbon.last_label : ribbon.label;
    const bend = (near + far) / 2;
    const d = `M${near},${middles[row]}C${bend},${middles[row]} ${bend},${places[row]} ${far},${places[row]}`;
    leaders.push(svgElement("path", { class: "sl-leader", d, stroke: drawn ? "var(--sl-gold)" : ribbon.colour, "data-ribbon": index }));
    const style = [
      `left:${isLast ? xs[at] + LEADER : 0}px`,
      `top:${head + places[row] - pitch / 2}px`,
      `width:${margin - LEADER}px`,
      `height:${pitch}px`,
      `font-size:${Math.min(fontSize, pitch / 1.1)}px`,
    ].join(";");
    const kinds = [isLast ? "sl-last" : "sl-first", drawn && "sl-drawn", ribbon.widths.at(-1) === null && "sl-removed"];
    // The keyboard reaches every ribbon by its first label.
    const keyboard = isLast ? {} : { type: "button", "aria-label": `Ribbon ${text}` };
    labels.push(
      element(
        isLast ? "div" : "button",
        { class: ["sl-flow-label", ...kinds.filter(Boolean)].join(" "), style, title: text, "data-ribbon": index, ...keyboard },
        element("span", { class: ribbon.token === null ? "sl-others" : "sl-label" }, text),
        element("span", { class: "sl-share-of" }, ribbon.percents[at]),
      ),
    );
  });
  return { labels, leaders };
}

/** What became of a ribbon's token, and what can be done with it. */
function story(link, ribbon) {
  const { token, label, percents, why } = ribbon;
  const fate = percents.at(-1) ? `and ${percents.at(-1)} at the draw` : "and none at the draw";
  const name = token === null ? label : `“${label}”`;
  const text = `${percents[0] ?? "0%"} under the raw model, ${fate}. ${why}`;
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
    const index = flow.ribbons.findIndex(({ token }) => token === selected);
    picture.classList.toggle("sl-has-selected", index >= 0);
    for (const node of picture.querySelectorAll("[data-ribbon]")) {
      const isSelected = Number(node.dataset.ribbon) === index;
      node.classList.toggle("sl-selected", isSelected);
      if (node.matches("button")) node.setAttribute("aria-pressed", isSelected);
    }
    // A forced token that the chain would have removed is explained unasked.
    const forbidden = flow.ribbons.find(({ token, widths }) => token !== null && token === flow.token && widths.at(-1) === null);
    const ribbon = flow.ribbons[index] ?? forbidden;
    const latest = JSON.stringify(ribbon ?? HINT);
    if (latest !== shownStory) caption.replaceChildren(...(ribbon ? story(link, ribbon) : [element("span", { class: "sl-hint" }, HINT)]));
    shownStory = latest;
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
      ...shapes(flow, bands, sizes, fadeId),
      ...first.leaders,
      ...last.leaders,
    );
    const marks = flow.columns.map((column, at) => stageMarks(link, column, at, sizes, stage));
    const verdict = element(
      "div",
      { class: "sl-flow-head sl-flow-draw", style: `left:${sizes.xs.at(-1) + LEADER}px;width:${sizes.margin - LEADER}px` },
      element("b", {}, "The draw"),
      element("span", { class: "sl-key" }, flow.verdict),
    );
    picture.style.cssText = `font-size:${sizes.fontSize}px;--head:${sizes.head}px;--span:${sizes.span}px`;
    picture.replaceChildren(...marks.map(([head]) => head), svg, ...marks.map(([, foot]) => foot));
    picture.append(...first.labels, ...last.labels, flow.verdict ? verdict : "");
    markTabStop();
    showSelected();
  }

  picture.addEventListener("click", ({ target }) => {
    if (target.closest(".sl-flow-head")) return;
    const { token } = link.get("inspection").flow?.ribbons[target.closest("[data-ribbon]")?.dataset.ribbon] ?? {};
    if (token === undefined && selected === undefined) return;
    selected = token === selected ? undefined : token;
    showSelected();
  });
  const observer = new ResizeObserver(([{ contentRect }]) => {
    box = contentRect;
    draw();
  });
  observer.observe(picture);
  link.onClose(() => observer.disconnect());
  link.watch("inspection", draw);
  return element("div", { class: "sl-flow" }, picture, caption);
}
