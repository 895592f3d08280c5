// The exported page: the workbench's panels over a run's stored values, with no kernel.
import { chartMaker } from "../../static/charts.js";
import { element } from "../../static/dom.js";
import { traitSource } from "../../static/kernel_link.js";
import { branchList } from "../tabs/static/branches.js";
import { stagePanel } from "../tabs/static/stage_charts.js";
import { stepTablePanel } from "./step_table.js";
import { textPanel } from "./text.js";

/** A read-only link, like the one to a kernel, that answers events by looking values up. */
function storedLink(run) {
  const watchers = [];
  let text = run.texts[0];
  let position = 0;
  let stage = null;
  let values = {};

  function publish() {
    const step = run.steps[text.steps[position]];
    if (stage >= step.workings.length) stage = null;
    const old = values;
    values = {
      legend: run.legend,
      rendered_prompt: run.prompt,
      earlier_tokens: text.tokens,
      tokens: old.tokens ?? [],
      status: { text: text.status, finished: true },
      errors: {},
      selection: { pinned: [] },
      inspection: { heading: step.heading, table: step.table, position, stage },
      working: step.workings[stage] ?? "",
      stage_chart: step.charts[stage === null ? 0 : stage + 1] ?? {}, // the first is of the whole chain
      surprise_chart: text.chart,
      branches: run.branches.map((row) => ({ ...row, current: text.steps[row.position] === row.first })),
    };
    for (const [name, callback] of watchers) if (values[name] !== old[name]) callback(values[name]);
  }
  function send(event) {
    if (event.action === "stage") stage = event.index === stage ? null : event.index;
    if (event.action === "select") position = event.position ?? position + event.by;
    if (event.action === "branch" && "index" in event) {
      const row = run.branches[event.index];
      text = run.texts[row.text_index];
      position = row.position;
    }
    position = Math.min(Math.max(position, 0), text.steps.length - 1);
    publish();
  }
  function watch(name, callback) {
    watchers.push([name, callback]);
    callback(values[name]);
  }
  publish();
  return { readOnly: true, get: (name) => values[name], watch, send, onClose() {} };
}

export function main() {
  globalThis.samplingLabPlotly = window.Plotly;
  const run = JSON.parse(document.getElementById("run").textContent);
  const link = storedLink(run);
  const makeChart = chartMaker(link);
  const chart = (trait, options) => makeChart(trait, traitSource(link, trait), options);
  const hint = `From ${run.model}. Click a token, or use ← and →, to see the step that drew it.`;
  document.body.append(
    element(
      "main",
      { class: `sl-view sl-widget sl-page ${run.steps[0].charts.length ? "" : "sl-no-charts"}` },
      element("div", { class: "sl-hint" }, hint),
      textPanel(link),
      element("div", { class: "sl-column" }, stepTablePanel(link), stagePanel(link, chart("stage_chart"))),
      chart("surprise_chart", { byPosition: true }),
      run.branches.length > 1 ? branchList(link, traitSource(link, "branches")) : null,
    ),
  );
}
