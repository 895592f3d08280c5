// How every widget takes clicks and keys. Each rule is applied once, at the widget's root.

const EDITING_LETTERS = "acvxyz";
const BROWSING_KEY = /^(Arrow.+|Home|End|Page.+|\S)$/;

/**
 * A double-click acts once: its second click would land on whatever the first brought there.
 * Fields keep theirs, and so does a button with `data-repeats`, which is meant to be pressed quickly.
 */
function dropRepeatedClick(event) {
  if (event.detail < 2 || event.target.closest("input, select, textarea, label, [data-repeats]")) return;
  event.stopPropagation();
  event.preventDefault();
}

/**
 * JupyterLab would read an arrow key on a slider as "next cell", and "dd" as "delete this one".
 * It gets only commands such as Ctrl+S, which mean nothing to a control.
 */
function keepKeyFromNotebook(event) {
  const { key, ctrlKey, metaKey } = event;
  const isCommand =
    (ctrlKey || metaKey) && /^[a-z]$/i.test(key) && !EDITING_LETTERS.includes(key.toLowerCase());
  if (!isCommand) event.stopPropagation();
}

/**
 * A closed menu fires `change` at every arrow key. In one with `data-confirm`, keys only browse:
 * Enter makes the choice, and Escape or leaving the menu undoes it.
 */
function confirmMenus(root) {
  let browsing = null;
  function revert() {
    if (browsing) browsing.menu.value = browsing.value;
    browsing = null;
  }
  root.addEventListener("keydown", (event) => {
    const { key, target: menu } = event;
    if (!menu.matches("select[data-confirm]") || event.ctrlKey || event.metaKey) return;
    if (key === "Escape") revert();
    else if (BROWSING_KEY.test(key) && !event.altKey) {
      browsing ??= { menu, value: menu.value };
      browsing.byKey = true;
      setTimeout(() => browsing && (browsing.byKey = false)); // a choice from the open list comes later
    } else if (key === "Enter" && browsing && browsing.value !== menu.value) {
      event.preventDefault();
      browsing = null;
      menu.dispatchEvent(new Event("change"));
    }
  });
  function holdBack(event) {
    if (browsing?.byKey) event.stopPropagation();
    else browsing = null;
  }
  root.addEventListener("change", holdBack, true);
  root.addEventListener("focusout", revert);
}

export function applyInputRules(root) {
  root.addEventListener("click", dropRepeatedClick, true);
  root.addEventListener("keydown", keepKeyFromNotebook);
  confirmMenus(root);
}
