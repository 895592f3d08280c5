// Where the parts of the flow go, in pixels. Nothing here measures the page, so a redraw forces no layout.

const GAP = 2; // between ribbons
export const LEADER = 20; // the length of the line from a label to its ribbon
const LABEL_EMS = 11.4; // room for thirteen characters and a percentage
const NARROWEST_STAGE = 62;
const SMALLEST_FONT = 12;
const WIDEST_NEED = 130; // a longer word is cut short
const NAME_PADDING = 7;

const clamp = (low, value, high) => Math.max(low, Math.min(value, high));
const sum = (values) => values.reduce((total, value) => total + value, 0);

/** A column's title as a name, the words at which that may break, and a setting: TopP(0.9) has all three. */
export function titleParts({ title }) {
  const [name, setting = ""] = title.split(/\((.*)\)$/s);
  return { name, words: name.split(/(?<=[a-zA-Z_])(?=[A-Z][a-z])|(?<=_)/), setting };
}

/** Equal widths for the stages, if each then has what it needs. Otherwise each gets a share of what is over. */
function stageWidths(needed, room) {
  if (Math.max(...needed) * needed.length <= room) return needed.map(() => room / needed.length);
  const spare = Math.max(room - sum(needed), 0) / needed.length;
  return needed.map((width) => width + spare);
}

const ruler = new OffscreenCanvas(1, 1).getContext("2d");

/** The width of some words in bold, in ems. */
function ems(words, fontFamily) {
  ruler.font = `bold 100px ${fontFamily}`;
  return ruler.measureText(words.join("")).width / 100;
}

/** The narrowest that a name can be, on up to two lines. */
function leastEms(words, fontFamily) {
  const brokenAt = (at) => Math.max(ems(words.slice(0, at), fontFamily), ems(words.slice(at), fontFamily));
  return Math.min(...words.map((_, at) => brokenAt(at)));
}

/** The sizes of a flow in a box, which has a `fontFamily` too. With many stages, it is wider than the box. */
export function measure({ columns }, box) {
  const titles = columns.slice(1).map(titleParts);
  // From the width alone, so that the columns hold still under a slider, and when a formula opens below.
  const fontSize = Math.floor(clamp(SMALLEST_FONT, box.width / Math.max(61, 26 + 6 * titles.length), 22));
  const margin = Math.round(LABEL_EMS * fontSize + LEADER);
  const needed = titles.map(({ words }) =>
    clamp(NARROWEST_STAGE, leastEms(words, box.fontFamily) * SMALLEST_FONT + NAME_PADDING, WIDEST_NEED),
  );
  const spans = stageWidths(needed, box.width - 2 * margin);
  const onOneLine = Math.min(
    ...titles.map(({ words }, at) => (spans[at] - NAME_PADDING) / ems(words, box.fontFamily)),
  );
  const nameSize = Math.floor(clamp(SMALLEST_FONT, onOneLine, fontSize));
  const breaks = onOneLine < SMALLEST_FONT;
  const head = Math.round((breaks ? 4 : 2.7) * fontSize);
  const floor = Math.floor(box.height - head - 1.3 * fontSize);
  return {
    fontSize,
    nameSize,
    margin,
    head,
    floor,
    height: floor - clamp(30, 0.13 * floor, 64),
    width: Math.floor(2 * margin + sum(spans)),
    xs: columns.map((_, at) => margin + sum(spans.slice(0, at))),
  };
}

/** For each column, the top and the height of each ribbon. One scale holds for the whole picture. */
export function stacks({ columns, ribbons }, height) {
  const scale = height - GAP * (ribbons.length - 1);
  const stack = (column) => {
    let top = 0;
    return ribbons.map(({ widths, losses }) => {
      const band = { top, height: (widths[column] ?? 0) * scale, loss: (losses[column + 1] ?? 0) * scale };
      if (widths[column] !== null) top += band.height + GAP;
      return band;
    });
  };
  return columns.map((_, column) => stack(column));
}

/** Places near those wanted, at least `pitch` apart, between 0 and `height`. */
export function spreadOut(wanted, pitch, height) {
  // Labels that would overlap form a block, which is centred on where they want to be.
  const blocks = [];
  const topOf = ({ sum, count }) =>
    Math.max(Math.min(sum / count - (count * pitch) / 2, height - count * pitch), 0);
  for (const place of wanted) {
    const block = { sum: place, count: 1 };
    while (blocks.length && topOf(blocks.at(-1)) + blocks.at(-1).count * pitch > topOf(block)) {
      const above = blocks.pop();
      block.sum += above.sum;
      block.count += above.count;
    }
    blocks.push(block);
  }
  return blocks.flatMap((block) =>
    Array.from({ length: block.count }, (_, at) => topOf(block) + (at + 0.5) * pitch),
  );
}
