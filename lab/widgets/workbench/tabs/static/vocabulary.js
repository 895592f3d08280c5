// Search the vocabulary or list the prompt, and pin, ban or boost a token with a click.
import { element, errorBox } from "../../../static/dom.js";
import { keepDraft } from "../../../static/drafts.js";
import { tokenButtons } from "../../static/token_buttons.js";

function tokenChip(link, { id, label }) {
  const facts = element("small");
  const bias = element("b");
  const name = element("span", {}, element("span", { class: "sl-label" }, label), bias);
  const node = element(
    "span",
    { class: "sl-chip", "data-token": id },
    name,
    facts,
    tokenButtons(link, id, label),
  );
  function update(latest) {
    facts.textContent = [id, latest.prob].filter((fact) => fact !== "").join(" · ");
    facts.title = latest.prob ? "Its id, and its raw probability at the step shown" : "Its id";
    bias.textContent = latest.bias;
    node.classList.toggle("sl-biased", Boolean(latest.bias));
  }
  return { node, update };
}

export function panel(link, tab) {
  const search = element("input", {
    "aria-label": "Find a token",
    placeholder: "Find a token to pin, ban or boost: text, or #id",
    title: "Searches the whole vocabulary",
    spellcheck: "false",
  });
  const ofPrompt = element("input", { type: "checkbox" });
  const find = () => ({ action: "find", text: search.value, prompt: ofPrompt.checked });
  keepDraft(link, "search", search, { event: find });
  ofPrompt.addEventListener("input", () => link.send(find(), ofPrompt));
  const results = element("div", { class: "sl-found" });

  let shown = [];
  let structure = null;
  tab.content.watch((found) => {
    const groups = found ?? [];
    // Chips are rebuilt only when they must be: a button that is replaced loses the focus.
    const latest = JSON.stringify(groups.map(({ caption, chips }) => [caption, chips.map(({ id }) => id)]));
    if (latest !== structure) {
      structure = latest;
      shown = groups.map(({ chips }) => chips.map((chip) => tokenChip(link, chip)));
      results.replaceChildren(
        ...groups.flatMap(({ caption }, at) => [
          element("div", { class: "sl-caption" }, caption),
          element("div", { class: "sl-chips" }, ...shown[at].map(({ node }) => node)),
        ]),
      );
    }
    groups.forEach(({ chips }, group) => chips.forEach((chip, at) => shown[group][at].update(chip)));
  });

  const toggle = element("label", { title: "List the prompt's tokens" }, ofPrompt, "Split the prompt");
  const heading = element("header", {}, search, toggle);
  return element("section", { class: "sl-vocabulary" }, heading, errorBox(link, "vocabulary"), results);
}
