// What is typed in a box goes to the kernel, so that it is undone, saved and restored with the other work.

/**
 * Keep a field's text under the name `box`. With no draft, it holds what `show` last gave it, or nothing.
 *   commits   a `change` puts the text to use, and ends the draft. Until then the field is marked.
 *   redraws   the open tab depends on the text
 *   event     makes the event to send, for a tab that keeps the draft itself
 */
export function keepDraft(link, box, field, { commits = false, redraws = false, event } = {}) {
  const sender = {};
  const draftEvent = event ?? (() => ({ action: "draft", box, text: field.value, redraws }));
  let known;
  let isPutBack = false;
  field.addEventListener("input", () => link.send(draftEvent(), sender));
  field.addEventListener("change", () => (isPutBack = false));
  // A browser fires no `change` for a text that it didn't see typed.
  field.addEventListener("blur", () => commits && isPutBack && field.dispatchEvent(new Event("change")));

  function update() {
    const draft = link.get("drafts")[box];
    if (commits) field.classList.toggle("sl-draft", draft !== undefined && draft !== field.shownValue);
    if (draft === known) return;
    known = draft;
    const text = draft ?? field.shownValue ?? "";
    isPutBack = false;
    if (sender.awaitingKernel || field.value === text) return;
    field.value = text;
    isPutBack = draft !== undefined;
  }
  link.watch("drafts", () => queueMicrotask(update)); // after the field has been shown the kernel's value
}
