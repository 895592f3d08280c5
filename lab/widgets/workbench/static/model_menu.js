// The menu of models, and what a change of model has to say.
import { button, element, errorBox } from "../../static/dom.js";
import { keepingNotices } from "./keeping/notices.js";

export function modelMenu(link) {
  const menu = element("select", {
    class: "sl-model-menu",
    "aria-label": "Model",
    "data-confirm": true,
    title: "The models on this machine. A text stays with its model, and is there when you choose it again.",
    onchange: () => link.send({ action: "model", key: menu.value }),
  });
  // Look for new models before the menu opens.
  for (const name of ["pointerenter", "focus"]) menu.addEventListener(name, () => link.send({ action: "models" }));

  let listed;
  function show() {
    const { choices, chosen } = link.get("models");
    if (listed !== JSON.stringify(choices)) {
      listed = JSON.stringify(choices);
      const option = ({ key, name, size }) => element("option", { value: key }, size ? `${name} (${size})` : name);
      const group = (label) =>
        element("optgroup", { label }, ...choices.filter((choice) => choice.group === label).map(option));
      menu.replaceChildren(...[...new Set(choices.map((choice) => choice.group))].map(group));
    }
    menu.value = chosen;
  }
  link.watch("models", show);
  link.watch("errors", show); // a refused choice changes nothing else
  return menu;
}

/** Every notice that is not about one panel. */
export function modelNotices(link) {
  const loading = element("div", { class: "sl-notice sl-loading", role: "status" });
  const notes = element("div", { class: "sl-notice sl-model-notes", role: "status" });
  const kept = element("div");
  const ok = (action) => button("OK", "Hide this", () => link.send({ action }));
  const message = errorBox(link, "model");
  const error = element("div", { class: "sl-notice sl-model-error" }, message, ok("model_error_read"));
  const notices = element("section", { class: "sl-model-notices" }, loading, error, notes, kept);
  const read = ok("model_notes_read");

  const keptRow = ({ key, text }) =>
    element(
      "div",
      { class: "sl-notice sl-kept-work" },
      element("span", {}, text),
      button("Go back", "Choose that model again", () => link.send({ action: "model", key })),
      button("Discard", "Forget that work, and let its model go. It can't be undone.", () => link.send({ action: "discard", key })),
    );
  function show() {
    const models = link.get("models");
    loading.replaceChildren(element("progress"), `Loading ${models.loading}…`);
    loading.hidden = !models.loading;
    notes.replaceChildren(element("span", {}, models.notes.join(" ")), read);
    notes.hidden = Boolean(models.loading) || !models.notes.length;
    kept.hidden = Boolean(models.loading) || !models.kept.length;
    error.hidden = message.hidden;
    notices.hidden = [loading, error, notes, kept].every((part) => part.hidden);
  }
  link.watch("models", (models) => {
    kept.replaceChildren(...models.kept.map(keptRow));
    show();
  });
  link.watch("errors", show);
  return element("div", { class: "sl-notices" }, ...keepingNotices(link), notices);
}

/** A click while a model loads or a run opens would reach the new one with the old one's tokens. */
export function lockWhileLoading(link, panels) {
  let focused = null;
  function update() {
    const loading = Boolean(link.get("models").loading || link.get("notices").opening);
    if (loading) focused ??= panels.some((panel) => panel.contains(document.activeElement)) && document.activeElement;
    for (const panel of panels) panel.inert = loading;
    if (loading) return;
    if (focused && document.activeElement === document.body) focused.focus({ preventScroll: true });
    focused = null;
  }
  for (const trait of ["models", "notices"]) link.watch(trait, update);
}
