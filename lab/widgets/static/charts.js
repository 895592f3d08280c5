// The Plotly charts. Plotly is fetched from the kernel once for the page, after the first paint.
import { element } from "./dom.js";

const SETTLE_MS = 70;
const LONGEST_WAIT_MS = 1000;

function loadPlotly(link) {
  return new Promise((resolve) => {
    if (globalThis.samplingLabPlotly) return resolve(globalThis.samplingLabPlotly);
    link.listen("msg:custom", async (message, buffers) => {
      if (!message.plotly) return;
      const url = URL.createObjectURL(new Blob([buffers[0]], { type: "text/javascript" }));
      await import(url);
      URL.revokeObjectURL(url);
      globalThis.samplingLabPlotly = window.Plotly;
      resolve(window.Plotly);
    });
    link.request("plotly");
  });
}

function themed(layout, node) {
  const style = getComputedStyle(node);
  const colour = (name) => style.getPropertyValue(name).trim();
  const axis = (own) => ({
    gridcolor: "rgba(128,140,160,0.2)",
    zerolinecolor: "rgba(128,140,160,0.6)",
    ...own,
  });
  return {
    ...layout,
    width: node.clientWidth,
    height: node.clientHeight,
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    font: { color: style.color, family: style.fontFamily, size: 14 },
    hoverlabel: { bgcolor: colour("--sl-paper"), font: { color: style.color } },
    xaxis: axis(layout.xaxis),
    yaxis: axis(layout.yaxis),
    ...(layout.yaxis2 && { yaxis2: axis(layout.yaxis2) }),
  };
}

function selectionLine(x) {
  const line = { color: "rgba(43,131,198,0.35)", width: 6 };
  return { type: "line", layer: "below", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line };
}

function chart(link, plotly, id, source, onclick) {
  const node = element("div", { class: "sl-chart", "data-chart": id });
  let timer;
  let waitingSince = null;
  let selected;

  async function draw() {
    waitingSince = null;
    const Plotly = await plotly;
    if (!node.clientWidth) return; // hidden: the observer draws it once it has a width
    const { data, layout } = structuredClone(source.get() ?? {});
    if (!data) return Plotly.purge(node);
    if (onclick && selected != null) layout.shapes = [selectionLine(selected + 1)];
    const isNew = !node.data;
    await Plotly.react(node, data, themed(layout, node), { displayModeBar: false });
    if (isNew && onclick) node.on("plotly_click", onclick);
  }
  function drawOnceSettled() {
    waitingSince ??= performance.now();
    clearTimeout(timer);
    // During a run, drawing takes the processor from the model, so it waits the longest time.
    const left = LONGEST_WAIT_MS - (performance.now() - waitingSince);
    timer = setTimeout(draw, link.get("status").running ? left : Math.min(left, SETTLE_MS));
  }

  source.watch(drawOnceSettled);
  if (onclick) {
    link.watch("inspection", ({ position }) => {
      if (position !== selected) drawOnceSettled();
      selected = position;
    });
  }
  const sizeObserver = new ResizeObserver(drawOnceSettled);
  const themeObserver = new MutationObserver(drawOnceSettled);
  sizeObserver.observe(node);
  themeObserver.observe(document.body, { attributeFilter: ["data-jp-theme-name"] });
  const darkScheme = matchMedia("(prefers-color-scheme: dark)"); // which an exported page follows
  darkScheme.addEventListener("change", drawOnceSettled);
  link.onClose(() => {
    clearTimeout(timer);
    darkScheme.removeEventListener("change", drawOnceSettled);
    sizeObserver.disconnect();
    themeObserver.disconnect();
    globalThis.samplingLabPlotly?.purge(node);
  });
  return node;
}

/**
 * Returns a function that makes a chart's element from an id and a source of Plotly's JSON.
 * With `byPosition`, the x axis is the position in the text, and a click selects that token.
 */
export function chartMaker(link) {
  const plotly = loadPlotly(link);
  const selectToken = ({ points }) => link.send({ action: "select", position: points[0].pointIndex });
  return (id, source, { byPosition } = {}) =>
    chart(link, plotly, id, source, byPosition ? selectToken : null);
}
