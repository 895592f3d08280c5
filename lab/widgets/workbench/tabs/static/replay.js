// Replay of a pasted text under the chain. The kernel sends the report as escaped HTML.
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
  return element("div", { class: "sl-replay" }, header, errorBox(link, "replay"), report);
}
