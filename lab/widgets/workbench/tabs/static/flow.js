// The flow: the selected step's probability as ribbons, from the raw model through each stage to the draw.
import { button, element, svgElement } from "../../../static/dom.js";
import { oneTabStop } from "../../../static/focus.js";
import { forceButton, tokenButtons } from "../../static/token_buttons.js";
import { LEADER, measure, spreadOut, stacks, titleParts } from "./flow_layout.js";
import { shapes } from "./flow_picture.js";

const HINT = "Each ribbon is as wide as its token’s probability. Click a ribbon, or a stage’s name.";

const isChosen = (flow, { token }) => token !== null && token === flow.token;
const isRemoved = ({ widths }) => widths.at(-1) === null;

/** A stage's name stands over the stretch in which it acts, and what it removed stands under that. */
function columnMarks(link, column, at, { xs, margin }, selected) {
  const { name, words, setting } = titleParts(column);
  const style = at ? `left:${xs[at - 1]}px;width:${xs[at] - xs[at - 1]}px` : `left:0;width:${margin - LEADER}px`;
  const breakable = words.flatMap((word) => [word, element("wbr")]);
  const title = [element("b", {}, ...(at ? breakable : ["Raw model"])), element("span", {}, setting)];
  const foot = element(
    "div",
    { class: "sl-flow-foot", style },
    element(column.cuts ? "b" : "i", {}, column.note),
    element("span", {}, column.kept),
  );
  if (column.stage === null) {
    return [element("div", { class: `sl-flow-head${at ? " sl-both" : ""}`, style, title: column.title }, ...title), foot];
  }
  const head = button("", column.summary, () => link.send({ action: "stage", index: column.stage }), {
    class: `sl-flow-head${column.enabled ? "" : " sl-off"}`,
    style,
    "aria-label": `Stage ${column.stage + 1}: ${name}`,
    "aria-pressed": String(column.stage === selected),
  });
  head.append(...title);
  return [head, foot];
}

function drawHeading({ verdict }, { xs, margin }) {
  const style = `left:${xs.at(-1) + LEADER}px;width:${margin - LEADER}px`;
  const key = element("span", { class: "sl-key" }, verdict);
  return element("div", { class: "sl-flow-head sl-flow-draw", style, hidden: !verdict }, element("b", {}, "The draw"), key);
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
    const drawn = isChosen(flow, ribbon);
    const text = isLast ? ribbon.last_label : ribbon.label;
    const bend = (near + far) / 2;
    const d = `M${near},${middles[row]}C${bend},${middles[row]} ${bend},${places[row]} ${far},${places[row]}`;
    leaders.push(svgElement("path", { class: "sl-leader", d, stroke: drawn ? "var(--sl-gold)" : ribbon.colour, "data-ribbon": index }));
    const style = [
      `left:${xs[at] + (isLast ? LEADER : -LEADER)}px`,
      `top:${head + places[row] - pitch / 2}px`,
      `max-width:${margin - LEADER}px`,
      `height:${pitch}px`,
      `font-size:${Math.min(fontSize, pitch / 1.1)}px`,
    ].join(";");
    const kinds = [isLast ? "sl-last" : "sl-first", drawn && "sl-drawn", isRemoved(ribbon) && "sl-removed"];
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
  const end = link.get("inspection").flow.verdict ? "at the draw" : "after these stages";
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
    const forbidden = flow.ribbons.find((ribbon) => isChosen(flow, ribbon) && isRemoved(ribbon));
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
    const marks = flow.columns.map((column, at) => columnMarks(link, column, at, sizes, stage));
    picture.style.cssText = [
      `font-size:${sizes.fontSize}px`,
      `--name-size:${sizes.nameSize}px`,
      `--head:${sizes.head}px`,
      `--ribbons:${flow.ribbons.length}`,
    ].join(";");
    picture.replaceChildren(
      ...marks.map(([head]) => head),
      drawHeading(flow, sizes),
      svg,
      ...marks.map(([, foot]) => foot),
      ...first.labels,
      ...last.labels,
    );
    markTabStop();
    showSelected();
  }

  picture.addEventListener("click", ({ target }) => {
    if (target.closest(".sl-flow-head")) return;
    const { token } = link.get("inspection").flow?.ribbons[target.closest("[data-ribbon]")?.dataset.ribbon] ?? {};
    selected = token === selected ? undefined : token;
    showSelected();
  });
  const observer = new ResizeObserver(([{ contentRect }]) => {
    box = { width: contentRect.width, height: contentRect.height, fontFamily: getComputedStyle(picture).fontFamily };
    draw();
  });
  observer.observe(picture);
  link.onClose(() => observer.disconnect());
  link.watch("inspection", draw);
  return element("div", { class: "sl-flow" }, picture, caption);
}
