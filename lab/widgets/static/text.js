// The text so far. The kernel sends the prompt and each token as escaped HTML.
import { element } from "./dom.js";

export function textPanel(link) {
  const prompt = element("span", { class: "sl-prompt" });
  const tokens = element("span", { class: "sl-tokens" });
  const cursor = element("span", { class: "sl-cursor", title: "The next token" }, "?");
  const text = element(
    "div",
    { class: "sl-text", tabindex: 0, "aria-label": "Text so far" },
    prompt,
    tokens,
    cursor,
  );
  const status = element("span", { class: "sl-status" });
  const model = element("span", { class: "sl-model" });
  const legend = element("span");
  legend.innerHTML = link.get("legend");

  const select = (position) => link.send({ action: "select", position });
  text.addEventListener("click", ({ target }) => {
    if (target === cursor) select(null);
    else if (target.dataset.position) select(Number(target.dataset.position));
  });
  text.addEventListener("keydown", (event) => {
    const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!by) return;
    event.preventDefault();
    link.send({ action: "select", by });
  });

  function markSelected() {
    text.querySelector(".sl-selected")?.classList.remove("sl-selected");
    (tokens.children[link.get("inspection").position] ?? cursor).classList.add("sl-selected");
  }
  const scrollToEnd = () => requestAnimationFrame(() => (text.scrollTop = text.scrollHeight));

  let shown = [];
  link.watch("tokens", (spans) => {
    let same = 0;
    while (same < shown.length && shown[same] === spans[same]) same++;
    for (let extra = shown.length; extra > same; extra--) tokens.lastChild.remove();
    tokens.insertAdjacentHTML("beforeend", spans.slice(same).join(""));
    shown = spans;
    markSelected();
    if (link.get("inspection").position == null || link.get("status").finished) scrollToEnd();
  });
  link.watch("rendered_prompt", (rendered) => {
    prompt.innerHTML = rendered;
    scrollToEnd();
  });
  link.watch("inspection", markSelected);
  link.watch("controls", (controls) => (model.textContent = controls.model));
  link.watch("status", (state) => {
    status.textContent = state.text;
    cursor.hidden = state.finished;
  });

  return element("section", {}, text, element("div", { class: "sl-caption" }, status, model, legend));
}
