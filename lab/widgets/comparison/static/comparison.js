// The comparison widget. The kernel sends its tables and texts as escaped HTML.
import { chartMaker } from "../../static/charts.js";
import { button, commitOnEnter, element, errorBox, show } from "../../static/dom.js";
import { connect, traitSource } from "../../static/kernel_link.js";
import { exportControls, promptsChooser } from "./transfers.js";

const CHARTS = {
  intervals: "Intervals",
  sweep: "Along the sweep",
  tradeoff: "Quality against diversity",
  position: "Cross-entropy by position",
  tuning: "Best of N settings",
};

function showField(node, { text, invalid }) {
  show(node, text);
  node.setAttribute("aria-invalid", invalid);
}

/** A menu's options, as pairs of a value and a title, and the one that is chosen. */
function showMenu(menu, options, chosen) {
  if (menu.shownOptions !== JSON.stringify(options)) {
    menu.shownOptions = JSON.stringify(options);
    menu.replaceChildren(...options.map(([value, title]) => element("option", { value }, title)));
    menu.shownValue = undefined;
  }
  show(menu, chosen);
}

function chainRow(link, index) {
  const name = element("input", {
    "aria-label": `Name of chain ${index + 1}`,
    title: "Its name in the table",
  });
  const text = element("input", {
    "aria-label": `Chain ${index + 1}`,
    title: "The chain, as text",
    class: "sl-code",
    spellcheck: "false",
  });
  for (const field of [name, text]) {
    field.addEventListener("change", () =>
      link.send({ action: "edit", index, name: name.value, text: text.value }, field),
    );
  }
  const remove = button("✕", "Remove", () => link.send({ action: "remove", index }), {
    "aria-label": `Remove chain ${index + 1}`,
  });
  return { name, text, node: element("div", { class: "sl-named-chain" }, name, text, remove) };
}

function form(link) {
  const list = element("div", { class: "sl-named-chains" });
  const field = (tag, action, attributes) =>
    element(tag, {
      ...attributes,
      onchange: ({ target }) => link.send({ action, value: target.value }, target),
    });
  const prompts = field("select", "prompts", {
    title: "Of the bundled sets, only wikitext and python-docs have human continuations",
  });
  const numbers = {
    max_tokens: field("input", "max_tokens", { type: "number", title: "The most tokens in a text" }),
    samples: field("input", "samples", { type: "number", title: "Texts for each prompt and chain" }),
  };
  const act = (action) => () => link.send({ action });
  const take = button("Add the workbench's chain", "Then edit it here, if you like", act("take"));
  const run = button("Compare", "Generate and measure the texts. Finished ones are reused.", act("run"), {
    class: "sl-primary",
  });
  const stop = button("Stop", "Show what is finished. Compare goes on from there.", act("stop"));
  const note = element("div", { class: "sl-stop-note", role: "status" });
  const progress = element("progress", { max: 1 });
  const timeLeft = element("span", { class: "sl-time-left" });

  let rows = [];
  link.watch("form", (latest) => {
    if (rows.length !== latest.chains.length) {
      rows = latest.chains.map((_, index) => chainRow(link, index));
      list.replaceChildren(...rows.map(({ node }) => node));
    }
    latest.chains.forEach((chain, index) => {
      show(rows[index].name, chain.name);
      showField(rows[index].text, chain);
    });
    showMenu(prompts, latest.sets.map((name) => [name, name]), latest.prompts);
    for (const [name, node] of Object.entries(numbers)) showField(node, latest[name]);
  });
  function showStatus() {
    const { running, done, stopped, time_left } = link.get("status");
    run.disabled = running;
    stop.disabled = !running || !link.get("can_stop");
    progress.hidden = !running && !stopped;
    progress.value = done;
    timeLeft.textContent = time_left ?? "";
    note.textContent = link.get("status").note ?? "";
  }
  link.watch("status", showStatus);

  const labelled = (title, node) => element("label", {}, title, node);
  const settings = [
    element("span", { class: "sl-prompt-choice" }, labelled("Prompts", prompts), ...promptsChooser(link, note)),
    labelled("Tokens", numbers.max_tokens),
    labelled("Samples", numbers.samples),
  ];
  return element(
    "section",
    {},
    element("header", {}, element("h3", {}, "Chains to compare"), take),
    list,
    element(
      "div",
      { class: "sl-settings" },
      ...settings,
      progress,
      timeLeft,
      element("span", { class: "sl-buttons" }, run, stop),
    ),
    note,
    errorBox(link, "form", "fields", "run", "unexpected"),
  );
}

function findings(link) {
  const tables = element("div");
  const outdated = element("div", { class: "sl-warning", role: "status" });
  const kind = element("select", {
    "aria-label": "Chart",
    title: "Which chart to show",
    onchange: () => link.send({ action: "chart", kind: kind.value }, kind),
  });
  const chart = chartMaker(link)("chart", traitSource(link, "chart"));
  const title = element("h3");
  const turn = (symbol, help, by) =>
    button(symbol, help, () => link.send({ action: "page", by }), { "aria-label": help });
  const texts = element("div", {
    onclick({ target }) {
      if (target.dataset.row) link.send({ action: "open", row: Number(target.dataset.row) });
    },
  });
  const pages = element("header", {}, turn("◀", "Earlier prompt", -1), turn("▶", "Later prompt", 1), title);
  const panel = element(
    "section",
    { class: "sl-findings" },
    outdated,
    tables,
    element("header", {}, kind, exportControls(link)),
    errorBox(link, "findings"),
    chart,
    pages,
    texts,
  );
  link.watch("tables", (html) => {
    tables.innerHTML = html;
    panel.hidden = !html;
  });
  link.watch("outdated", (reason) => {
    outdated.textContent = reason;
    panel.classList.toggle("sl-outdated", Boolean(reason));
  });
  link.watch("chart_menu", ({ kinds = [], chosen }) =>
    showMenu(kind, kinds.map((value) => [value, CHARTS[value]]), chosen),
  );
  link.watch("chart", ({ layout }) => (chart.style.height = `${layout?.height ?? 0}px`));
  link.watch("texts", (latest) => {
    title.textContent = latest.title ?? "";
    texts.innerHTML = latest.html ?? "";
  });
  return panel;
}

function render({ model, el }) {
  const link = connect(model);
  const attributes = {
    class: "sl-view sl-widget sl-comparer tex2jax_ignore mathjax_ignore",
    onkeydown: commitOnEnter,
  };
  el.append(element("div", attributes, form(link), findings(link)));
  return link.close;
}

/** The widget, as anywidget takes it. */
export function main() {
  return { render };
}
