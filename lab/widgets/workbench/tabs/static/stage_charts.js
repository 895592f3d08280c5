// A chart of the selected stage, above its formula. The kernel sends the formula as escaped HTML.
import { element, showHtml } from "../../../static/dom.js";

const HINT = '<div class="sl-working sl-hint">Click a stage’s name to see how it decides.</div>';

export const shared = true;

export function stagePanel(link, chart) {
  const working = element("div");
  link.watch("working", (html) => showHtml(working, html || HINT));
  return element("div", {}, chart, working);
}

export function panel(link, tab) {
  return stagePanel(link, tab.chart("stage_chart"));
}
