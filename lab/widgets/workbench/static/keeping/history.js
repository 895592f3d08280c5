// Undo and redo, by button and by key.
import { button } from "../../../static/dom.js";

const TEXT_FIELDS = "textarea:not([readonly]), input:not([type]), input[type=text]";

function actionFor({ key, ctrlKey, metaKey, shiftKey, altKey }) {
  if (!(ctrlKey || metaKey) || altKey) return null;
  if (key.toLowerCase() === "z") return shiftKey ? "redo" : "undo";
  return key.toLowerCase() === "y" && ctrlKey ? "redo" : null;
}

/** In a text field the keys stay the browser's, which undoes the typing. */
function listenForKeys(link, anchor) {
  const root = () => anchor.closest(".sl-workbench");
  let isInUse = false;
  const listeners = {
    pointerdown: ({ target }) => (isInUse = Boolean(root()?.contains(target))),
    keydown(event) {
      const [action, target] = [actionFor(event), event.target];
      if (!action || target.matches(TEXT_FIELDS)) return;
      // A click on a part that can't take the focus leaves it with the notebook's cell, or the page.
      if (!root()?.contains(target) && !(isInUse && target.contains(root()))) return;
      event.preventDefault();
      event.stopPropagation();
      link.send({ action });
    },
  };
  for (const [name, listener] of Object.entries(listeners)) {
    window.addEventListener(name, listener, true); // before JupyterLab's own shortcuts
    link.onClose(() => window.removeEventListener(name, listener, true));
  }
}

export function historyButtons(link) {
  function historyButton(symbol, label, keys) {
    const action = label.toLowerCase();
    const attributes = { class: "sl-history", "aria-label": label, "data-repeats": true };
    const node = button(symbol, "", () => link.send({ action }), attributes);
    // Dimmed, not disabled: the click may come before the kernel has seen the change that it is to undo.
    link.watch("history", (history) => {
      node.classList.toggle("sl-idle", !history[action]);
      node.title = history[action] ? `${label} ${history[action]} (${keys})` : `Nothing to ${action}`;
    });
    return node;
  }
  const buttons = [historyButton("↶", "Undo", "Ctrl+Z"), historyButton("↷", "Redo", "Ctrl+Shift+Z")];
  listenForKeys(link, buttons[0]);
  return buttons;
}
