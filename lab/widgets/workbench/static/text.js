// The text so far. The kernel sends the prompt and each token as escaped HTML.
import { element } from "../../static/dom.js";
import { keepDraft } from "../../static/drafts.js";

const KEYS = {
  ArrowLeft: ["select", -1],
  ArrowRight: ["select", 1],
  ArrowUp: ["branch", -1],
  ArrowDown: ["branch", 1],
};

export function textPanel(link) {
  const prompt = element("span", { class: "sl-prompt" });
  const tokens = element("span", { class: "sl-tokens" });
  const cursor = element("span", { class: "sl-cursor", title: "The next token" }, "?");
  const text = element(
    "div",
    {
      class: "sl-text",
      tabindex: 0,
      role: "group",
      "aria-label": "Text so far",
      title: "← and → select a token, ↑ and ↓ a branch",
    },
    prompt,
    tokens,
    cursor,
  );
  const status = element("span", { class: "sl-status" });
  const legend = element("span");
  legend.innerHTML = link.get("legend");

  const select = (position) => link.send({ action: "select", position });
  text.addEventListener("click", ({ target }) => {
    if (target === cursor) select(null);
    else if (target.dataset.position) select(Number(target.dataset.position));
  });
  text.addEventListener("keydown", (event) => {
    const [action, by] = KEYS[event.key] ?? [];
    if (!action) return;
    event.preventDefault();
    link.send({ action, by });
  });

  const typed = element("input", {
    "aria-label": "Text to force",
    placeholder: "Type to go on, then Enter",
    title: "Forces this text at the selected token, or at the end. A new word starts with a space.",
    spellcheck: "false",
    hidden: link.readOnly,
    onkeydown({ key, isComposing }) {
      if (key !== "Enter" || isComposing || !typed.value) return;
      link.send({ action: "force", text: typed.value });
      typed.select(); // kept, in case a grammar refuses it
    },
  });
  if (!link.readOnly) keepDraft(link, "force", typed);

  let selected = cursor;
  function markSelected() {
    const { position, chosen } = link.get("inspection");
    const latest = tokens.children[position] ?? cursor;
    text.classList.toggle("sl-rewound", Boolean(chosen));
    if (latest !== selected) selected.classList.remove("sl-selected");
    if (latest !== selected && latest !== cursor) scrollToToken(latest);
    selected = latest;
    selected.classList.add("sl-selected");
  }
  function scrollToToken({ offsetTop: top, offsetHeight: height }) {
    if (top < text.scrollTop || top + height > text.scrollTop + text.clientHeight) text.scrollTop = top - 26;
  }
  const scrollToEnd = () => requestAnimationFrame(() => (text.scrollTop = text.scrollHeight));

  let shown = [];
  function showTokens() {
    const spans = [...link.get("earlier_tokens"), ...link.get("tokens")];
    let same = 0;
    while (same < shown.length && shown[same] === spans[same]) same++;
    for (let extra = shown.length; extra > same; extra--) tokens.lastChild.remove();
    tokens.insertAdjacentHTML("beforeend", spans.slice(same).join(""));
    shown = spans;
    markSelected();
    if (!link.readOnly && !link.get("inspection").chosen) scrollToEnd();
  }
  for (const trait of ["earlier_tokens", "tokens"]) link.watch(trait, showTokens);
  link.watch("rendered_prompt", (rendered) => {
    prompt.innerHTML = rendered;
    if (link.readOnly) requestAnimationFrame(() => scrollToToken(selected));
    else scrollToEnd();
  });
  link.watch("inspection", markSelected);
  link.watch("status", (state) => {
    status.textContent = status.title = state.text;
    cursor.hidden = state.finished;
  });

  return element("section", {}, text, element("div", { class: "sl-caption" }, typed, status, legend));
}
