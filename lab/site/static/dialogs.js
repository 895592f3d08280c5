// The header's buttons, and what each opens.
import { button, copyFrom, element } from "../../widgets/static/dom.js";

function dialog(parent, title, ...children) {
  const close = button("Close", "", () => node.close());
  const heading = element("header", {}, element("h2", {}, title), close);
  const node = element("dialog", { "aria-label": title }, heading, ...children);
  parent.append(node);
  return node;
}

function onReply(widget, request, callback) {
  widget.on("msg:custom", (message) => message.site === request && callback(message));
}

function errorLine() {
  const node = element("div", { class: "sl-error", role: "alert", hidden: true });
  return { node, show: (text = "") => Object.assign(node, { textContent: text, hidden: !text }) };
}

export function linkButton(parent, widget) {
  const field = element("textarea", { class: "sl-code", readonly: true, rows: 5, "aria-label": "The link" });
  const [error, status] = [errorLine(), element("p", { role: "status" })];
  const about = "It holds the model's name, the prompt, chain, seed, text and branches, and what is selected.";
  const node = dialog(parent, "A link to this scene", element("p", {}, about), error.node, field, status);
  onReply(widget, "write_link", async (reply) => {
    error.show(reply.error);
    field.hidden = Boolean(reply.error);
    field.value = reply.error ? "" : `${location.href.split("#")[0]}#scene=${reply.text}`;
    status.textContent = "";
    node.showModal();
    if (!reply.error) status.textContent = await copyFrom(field);
  });
  return button("Copy a link", "To this very scene", () => widget.send({ site: "write_link" }), { class: "sl-primary" });
}

export function toyButton(parent, widget) {
  const field = element("textarea", { class: "sl-code", rows: 12, spellcheck: "false", "aria-label": "The toy's table" });
  const error = errorLine();
  const use = button("Use this toy", "", () => widget.send({ site: "use_toy", text: field.value }), { class: "sl-primary" });
  const about =
    "A toy is a model that fits on a blackboard. Each key is the whole text so far, and gives the next word's " +
    "probabilities. A word carries the space before it. A text that is no key ends there.";
  const node = dialog(parent, "Write a toy model", element("p", {}, about), field, error.node, element("p", {}, use));
  let isUnused = false; // what was typed stays in the box until it has been used
  field.addEventListener("input", () => (isUnused = true));
  onReply(widget, "write_toy", (reply) => {
    if (!isUnused) field.value = reply.text;
    node.showModal();
  });
  onReply(widget, "use_toy", (reply) => {
    error.show(reply.error);
    isUnused = Boolean(reply.error);
    if (!reply.error) node.close();
  });
  return button("Write a toy", "A model of a few words", () => widget.send({ site: "write_toy" }));
}

export function earlierWorkButton(parent, widget, storage) {
  const list = element("div", { class: "site-entries" });
  const about =
    "This browser keeps your last 20 pieces of work: each tab's, and what a link or a tour has replaced. " +
    "What is on the screen now joins them.";
  const node = dialog(parent, "Earlier work", element("p", {}, about), list);

  function row(entry) {
    const time = new Date(entry.time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
    const open = button("Open", "", () => {
      widget.send({ site: "open_work", text: entry.text });
      node.close();
    });
    const remove = button("Delete", "It can't be undone", () => {
      storage.remove(entry);
      fill();
    });
    return element("div", { class: "sl-notice" }, element("time", {}, time), element("span", {}, entry.label), open, remove);
  }

  function fill() {
    const rows = storage.entries().filter((entry) => !storage.isOwn(entry));
    list.replaceChildren(...(rows.length ? rows.map(row) : ["There is none yet."]));
  }

  return button("Earlier work", "From other tabs and visits", () => {
    node.showModal();
    fill();
  });
}

export function aboutButton(parent, manifest) {
  const points = [
    `${manifest.model} runs in this page, in llama.cpp. The samplers are the installed lab's own Python code.`,
    "Nothing that you type leaves this browser, unless you pass on a link or a file.",
    "The logits differ a little from those on another machine, since the arithmetic is rounded in another order. " +
      "So the same seed may draw another text in JupyterLab. A link or a saved run always keeps its tokens.",
    "The first steps of the recorded prompts were computed when the site was built.",
    `Prompt and text can have ${manifest.context.toLocaleString("en")} tokens together.`,
    "Decoders such as Beam, and Guidance, are slow here, since the model's cache holds one text at a time.",
    "The model reads a long prompt slowly, and Stop has to wait until it has finished.",
    "Not available here: other language models, your own Python, FormatEnforcer, trigger patterns, " +
      "Unicode classes such as \\p{L}, and the batch evaluator.",
    "To go on in JupyterLab, choose Share, and Save the run.",
    "It is made with Pyodide (MPL 2.0; its source is at pyodide.org), NumPy (BSD), and llama.cpp, wllama and " +
      "Plotly (MIT). The model has its own licence.",
  ];
  const node = dialog(parent, "About this page", element("ul", {}, ...points.map((point) => element("li", {}, point))));
  return button("About", "What is exact here, and what is missing", () => node.showModal());
}
