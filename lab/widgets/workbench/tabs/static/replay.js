// Replay of a pasted text under the chain, or of a server's log. The kernel sends the report as escaped HTML.
import { button, element, errorBox, showHtml } from "../../../static/dom.js";
import { keepDraft } from "../../../static/drafts.js";

export function panel(link, tab) {
  const text = element("textarea", {
    rows: 2,
    "aria-label": "Text to replay",
    placeholder: "Paste what follows the prompt, with any leading space",
    title: "A person's text, or another model's",
  });
  keepDraft(link, "replay", text, { redraws: true });
  const replay = button(
    "Replay",
    "Give the model this text, token by token, under the chain as it is now",
    () => link.send({ action: "replay", text: text.value }),
    { class: "sl-primary" },
  );
  const report = element("div", {
    onclick({ target }) {
      const position = target.closest("[data-position]")?.dataset.position;
      if (position) link.send({ action: "replayed_token", position: Number(position) });
    },
  });
  tab.content.watch((html) => showHtml(report, html ?? ""));
  const header = element("header", {}, text, replay);
  return element("div", { class: "sl-replay" }, header, logForm(link), errorBox(link, "replay"), report);
}

function logForm(link) {
  function box(name, label, help) {
    const attributes = { rows: 3, "aria-label": label, placeholder: help, title: help, spellcheck: "false" };
    const field = element("textarea", attributes);
    keepDraft(link, name, field);
    return field;
  }
  const request = box("log_request", "Logged request", "The request: JSON, or a curl command");
  const response = box("log_response", "Logged response", "The response, whole or streamed");
  const replay = button(
    "Replay the log",
    "Take the log's prompt, samplers and text in place of these. Undo brings them back.",
    () => link.send({ action: "replay_log", request: request.value, response: response.value }),
  );
  const summary = element("summary", {}, "Or a log from llama-server, vLLM or Ollama");
  return element("details", { class: "sl-log" }, summary, element("div", {}, request, response, replay));
}
