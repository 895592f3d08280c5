// The exported page: the workbench's panels over a run's stored values, with no kernel.
import { element } from "../../static/dom.js";
import { panel as branches } from "../tabs/static/branches.js";
import { panel as flow } from "../tabs/static/flow.js";
import { panel as decision } from "../tabs/static/stage_charts.js";
import { panel as surprise } from "../tabs/static/surprise.js";
import { panel as table } from "../tabs/static/table.js";
import { tabsPanel } from "./tab_group.js";
import { textPanel } from "./text.js";

/** The workbench's tabs that need no kernel, less those that would be empty. */
function tabsOf(run) {
  const tab = (name, label, help, group, panel) => ({ name, label, help, group, panel });
  return [
    tab("flow", "Flow", "The probability, from the raw model to the draw", "step", flow),
    tab("table", "Table", "The likeliest tokens, stage by stage", "step", table),
    run.steps[0].charts.length &&
      tab("decision", "Decision", "Where the selected stage cuts", "step", decision),
    tab("surprise", "Surprise", "Each token's surprise", "text", surprise),
    run.branches.length > 1 && tab("branches", "Branches", "Every continuation", "text", branches),
  ].filter(Boolean);
}

/** A read-only link, like the one to a kernel, that answers events by looking values up. */
function storedLink(run, tabs) {
  const watchers = [];
  let text = run.texts[0];
  let position = 0;
  let stage = null;
  let tab = tabs[0].name;
  let values = {};

  function publish() {
    const step = run.steps[text.steps[position]];
    if (stage >= step.workings.length) stage = null;
    const charts = {
      decision: step.charts[stage === null ? 0 : stage + 1], // the first is of the whole chain
      surprise: text.chart,
    };
    const rows = run.branches.map((row) => ({ ...row, current: text.steps[row.position] === row.first }));
    const old = values;
    values = {
      legend: run.legend,
      tabs,
      rendered_prompt: run.prompt,
      earlier_tokens: text.tokens,
      tokens: old.tokens ?? [],
      status: { text: text.status, finished: true, branches: run.texts.length },
      errors: {},
      selection: { tab },
      inspection: { heading: step.heading, table: step.table, flow: step.flow, position, column: stage },
      working: step.workings[stage] ?? "",
      tab_content: { tab, value: tab === "branches" ? rows : null },
      tab_chart: { tab, value: charts[tab] ?? {} },
    };
    for (const [name, callback] of watchers) if (values[name] !== old[name]) callback(values[name]);
  }
  function send(event) {
    if (event.action === "tab") tab = event.name;
    if (event.action === "stage") stage = event.index === stage ? null : event.index;
    if (event.action === "select") position = event.position ?? position + event.by;
    if (event.action === "branch" && "by" in event) {
      text = run.texts.at((run.texts.indexOf(text) + event.by) % run.texts.length);
    } else if (event.action === "branch") {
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
  const tabs = tabsOf(run);
  const link = storedLink(run, tabs);
  const hint = `From ${run.model}. Click a token, or use ← and →, to see the step that drew it.`;
  document.body.append(
    element(
      "main",
      { class: "sl-view sl-widget sl-page" },
      element(
        "div",
        { class: "sl-column sl-results" },
        element("div", { class: "sl-hint" }, hint),
        textPanel(link),
        tabsPanel(link, Object.fromEntries(tabs.map((tab) => [tab.name, tab]))),
      ),
    ),
  );
}
