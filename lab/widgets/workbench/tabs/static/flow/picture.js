// The ribbons of the flow, as SVG.
import { svgElement } from "../../../../static/dom.js";

const GATE = 5; // the width of the bar at which a ribbon has exactly its column's probability
const HOLD = 0.22; // a stage first cuts, and only then does what is left spread out
const FALL = 0.92; // how far along its stage a removed ribbon gets
const FIGURE_EMS = 3;
const HAIRLINE = 0.6; // so that a ribbon too thin to see can still be followed

function carried(x0, x1, from, to, hold) {
  const start = x0 + hold * (x1 - x0);
  const middle = (start + x1) / 2;
  const low0 = from.top + Math.max(from.height - from.loss, HAIRLINE);
  const low1 = to.top + Math.max(to.height, HAIRLINE);
  return (
    `M${x0},${from.top}H${start}C${middle},${from.top} ${middle},${to.top} ${x1},${to.top}` +
    `V${low1}C${middle},${low1} ${middle},${low0} ${start},${low0}H${x0}Z`
  );
}

/** A parabola. Measured straight down, it is everywhere as wide as what was removed. */
function fallen(x0, x1, { top, height, loss }, drop) {
  const end = x0 + FALL * (x1 - x0);
  const middle = (x0 + end) / 2;
  const high = top + height - loss;
  const low = high + Math.max(loss, HAIRLINE);
  return `M${x0},${high}Q${middle},${high} ${end},${high + drop}V${low + drop}Q${middle},${low} ${x0},${low}Z`;
}

/** The height at which a percentage fits inside a ribbon, just before its bar, or null if it doesn't. */
function placeOfFigure(span, from, to, fontSize) {
  const share = (FIGURE_EMS * fontSize) / ((1 - HOLD) * span);
  const risen = 1.6 * share ** 2; // how much of its rise or fall the curve makes beside the figure, roughly
  const bottomOf = ({ top, height }) => top + height;
  const top = to.top + risen * Math.max(from.top - to.top, 0);
  const bottom = bottomOf(to) + risen * Math.min(bottomOf(from) - from.loss - bottomOf(to), 0);
  return share < 0.75 && bottom - top > 0.85 * fontSize ? (top + bottom) / 2 : null;
}

/** A gradient for what falls, which fades out between the foot of the columns and the floor. */
function fade(id, height, floor) {
  const stop = (offset, opacity) => svgElement("stop", { offset, "stop-opacity": opacity });
  const down = { id, gradientUnits: "userSpaceOnUse", x1: 0, x2: 0, y1: 0, y2: floor };
  return svgElement("linearGradient", down, stop(0, 0.62), stop((0.9 * height) / floor, 0.62), stop(1, 0));
}

/**
 * The shapes of a flow. The columns stand at `xs` and are `height` high, and what falls ends at `floor`.
 * Every shape of a ribbon has its index as `data-ribbon`. `fadeId` must be unique in the page.
 */
export function shapes(flow, bands, { xs, height, floor, fontSize }, fadeId) {
  const falls = [];
  const drops = bands.map((column, at) => {
    const highest = column.find((_, index) => flow.ribbons[index].losses[at + 1]);
    return highest && floor - (highest.top + highest.height - highest.loss);
  });
  const groups = flow.ribbons.map(({ chosen, colour, widths, losses, percents }, index) => {
    const own = { "data-ribbon": index, style: `--colour:${colour}` };
    const paths = [];
    const marks = [];
    xs.forEach((x, at) => {
      const band = bands[at][index];
      if (at) {
        const before = bands[at - 1][index];
        if (losses[at]) {
          const d = fallen(xs[at - 1], x, before, drops[at - 1]);
          falls.push(svgElement("path", { ...own, class: "sl-fall", d, fill: `url(#${fadeId})` }));
        }
        // Only where a chain draws twice does a ribbon end, or start again, with no stage to cut it.
        const tapers = flow.columns[at].stage === null && widths[at - 1] !== null;
        if (widths[at] !== null || tapers)
          paths.push(carried(xs[at - 1], x, before, band, drops[at - 1] ? HOLD : 0));
      }
      if (widths[at] === null) return;
      marks.push(svgElement("rect", { x: x - GATE / 2, y: band.top, width: GATE, height: band.height }));
      if (!at || at === xs.length - 1) return; // the ends have labels
      const y = placeOfFigure(x - xs[at - 1], bands[at - 1][index], band, fontSize);
      if (y) marks.push(svgElement("text", { x: x - GATE - 1, y }, percents[at]));
    });
    const path = svgElement("path", { d: paths.join("") });
    return svgElement("g", { ...own, class: `sl-ribbon${chosen ? " sl-drawn" : ""}` }, path, ...marks);
  });
  return [fade(fadeId, height, floor), ...falls, ...groups];
}
