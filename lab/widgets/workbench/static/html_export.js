// The exported page: the workbench's panels over a run's stored values, with no kernel.
import { element } from "../../static/dom.js";
import { panel as branches } from "../tabs/static/branches.js";
import { panel as flow } from "../tabs/static/flow.js";
import { panel as search } from "../tabs/static/search.js";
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
    run.search && tab("search", "Search", "What the decoder did, round by round", "text", search),
    tab("surprise", "Surprise", "Each token's surprise", "text", surprise),
    run.branches.length > 1 && tab("branches", "Branches", "Every continuation", "text", branches),
  ].filter(Boolean);
}

/** The Search tab's content, and what its events do to that. */
function storedSearch({ pictures, places, ...about }) {
  let place = pictures.length - 1;
  let opened = { current: null, caution: "" };
  return {
    content() {
      const [round, picture] = pictures[place];
      return { ...about, ...opened, round, picture, place, stored: pictures.length };
    },
    show(index) {
      place = index;
      opened.caution = "";
    },
    /** The index of a text that goes through the hypothesis, and its position there. */
    open(number) {
      const caution = "This page doesn’t hold that hypothesis’s steps. The workbench can open it.";
      opened = number in places ? { current: number, caution: "" } : { current: null, caution };
      return places[number];
    },
  };
}

/** A read-only link, like the one to a kernel, that answers events by looking values up. */
function storedLink(run, tabs) {
  const watchers = [];
  let text = run.texts[0];
  let position = 0;
  let stage = null;
  const rounds = run.search && storedSearch(run.search);
  let tab = rounds ? "search" : tabs[0].name;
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
      status: { text: text.status, finished: true, branches: run.branch_count },
      errors: {},
      selection: { tab },
      inspection: { heading: step.heading, table: step.table, flow: step.flow, position, column: stage },
      working: step.workings[stage] ?? "",
      tab_content: { tab, value: { branches: rows, search: rounds?.content() }[tab] ?? null },
      tab_chart: { tab, value: charts[tab] ?? {} },
    };
    for (const [name, callback] of watchers) if (values[name] !== old[name]) callback(values[name]);
  }
  function send(event) {
    if (event.action === "tab") tab = event.name;
    if (event.action === "stage") stage = event.index === stage ? null : event.index;
    if (event.action === "select") position = event.position ?? position + event.by;
    if (event.action === "branch" && "by" in event) {
      text = run.texts[(run.texts.indexOf(text) + event.by + run.branch_count) % run.branch_count];
    } else if (event.action === "branch") {
      const row = run.branches[event.index];
      text = run.texts[row.text_index];
      position = row.position;
    }
    if (event.action === "round") rounds.show(event.index);
    const place = event.action === "hypothesis" && rounds.open(event.number);
    if (place) [text, position, tab] = [run.texts[place[0]], place[1], "flow"];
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
  const hint = `From ${run.model}. Click a token, or use ← and →, to see the step that gave it.`;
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
