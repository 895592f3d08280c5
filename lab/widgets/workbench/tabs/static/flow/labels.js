// The words around the flow: above and below each column, and at both ends of each ribbon.
import { button, element, svgElement } from "../../../../static/dom.js";
import { LEADER, spreadOut, titleParts } from "./layout.js";

export const isRemoved = ({ widths }) => widths.at(-1) === null;

/** Whether a decoder took the token, so that there was no one draw. */
export const isSearched = (verdict) => verdict.startsWith("taken by");

const classes = (...names) => names.filter(Boolean).join(" ");

function columnHead(link, column, isRaw, style, selected) {
  const { name, words, setting } = titleParts(column);
  const breakable = isRaw ? ["Raw model"] : words.flatMap((word) => [word, element("wbr")]);
  const parts = [element("b", {}, ...breakable), element("span", {}, setting)];
  if (column.stage === null) {
    const attributes = { class: classes("sl-flow-head", !isRaw && "sl-both"), style, title: column.title };
    return element("div", attributes, ...parts);
  }
  const head = button("", column.summary, () => link.send({ action: "stage", index: column.stage }), {
    class: classes("sl-flow-head", !column.enabled && "sl-off"),
    style,
    "aria-label": `Stage ${column.stage + 1}: ${name}`,
    "aria-pressed": String(column.stage === selected),
  });
  head.append(...parts);
  return head;
}

/** A stage's name stands over the stretch in which it acts, and what it removed stands under that. */
export function columnMarks(link, column, at, { xs, margin }, selected) {
  const [left, right] = at ? [xs[at - 1], xs[at]] : [0, margin - LEADER];
  const style = `left:${left}px;width:${right - left}px`;
  const note = element(column.cuts ? "b" : "i", {}, column.note);
  return {
    head: columnHead(link, column, at === 0, style, selected),
    foot: element("div", { class: "sl-flow-foot", style }, note, element("span", {}, column.kept)),
  };
}

export function drawHeading({ verdict }, { xs, margin }) {
  const style = `left:${xs.at(-1) + LEADER}px;width:${margin - LEADER}px`;
  const parts = [element("b", {}, isSearched(verdict) ? "The search" : "The draw"), element("span", { class: "sl-key" }, verdict)];
  return element("div", { class: "sl-flow-head sl-flow-draw", style, hidden: !verdict }, ...parts);
}

/** The keyboard reaches a ribbon by its first label, so only that is a button. */
function label(ribbon, index, isLast, style) {
  const text = isLast ? ribbon.last_label : ribbon.label;
  const isRest = ribbon.token === null;
  const attributes = {
    class: classes(
      "sl-flow-label",
      isLast ? "sl-last" : "sl-first",
      ribbon.chosen && "sl-drawn",
      isRemoved(ribbon) && "sl-removed",
    ),
    style,
    title: text,
    "data-ribbon": index,
  };
  const parts = [
    // The rest's first count is nearly the whole vocabulary's, which stands below, and is too long to fit.
    element("span", { class: isRest ? "sl-others" : "sl-label" }, isRest && !isLast ? "all others" : text),
    element("span", { class: "sl-share-of" }, ribbon.percents.at(isLast ? -1 : 0)),
  ];
  if (isLast) return element("div", attributes, ...parts);
  const pin = ribbon.pinned && element("span", { class: "sl-pin" }, "⚑");
  return element("button", { ...attributes, type: "button", "aria-label": `Ribbon ${text}` }, pin, ...parts);
}

function leader(ribbon, index, [x0, y0], [x1, y1]) {
  const bend = (x0 + x1) / 2;
  return svgElement("path", {
    class: "sl-leader",
    d: `M${x0},${y0}C${bend},${y0} ${bend},${y1} ${x1},${y1}`,
    stroke: ribbon.chosen ? "var(--sl-gold)" : ribbon.colour,
    "data-ribbon": index,
  });
}

/** The labels at one end of the ribbons, and the lines that lead to them. */
export function endLabels({ ribbons }, bands, { xs, margin, head, height, fontSize }, isLast) {
  const [at, outwards] = isLast ? [xs.length - 1, 1] : [0, -1];
  const present = [...ribbons.keys()].filter((index) => ribbons[index].widths[at] !== null);
  const middles = present.map((index) => bands[at][index].top + bands[at][index].height / 2);
  const pitch = Math.min(1.3 * fontSize, (height + fontSize) / present.length);
  const places = spreadOut(middles, pitch, height + fontSize);
  const x = xs[at] + outwards * LEADER;
  const size = `max-width:${margin - LEADER}px;height:${pitch}px;font-size:${Math.min(fontSize, pitch / 1.1)}px`;
  return {
    labels: present.map((index, row) =>
      label(ribbons[index], index, isLast, `left:${x}px;top:${head + places[row] - pitch / 2}px;${size}`),
    ),
    leaders: present.map((index, row) =>
      leader(ribbons[index], index, [xs[at], middles[row]], [x - 2 * outwards, places[row]]),
    ),
  };
}
