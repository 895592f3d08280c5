// The tree of continuations.
import { button, element } from "../../../static/dom.js";

export function branchList(link, source) {
  const list = element("div", { class: "sl-branches" });
  source.watch((rows) => {
    const focused = [...list.children].indexOf(document.activeElement);
    const line = ({ depth, position, text, note, current }, index) => {
      const node = button("", "Go to this branch", () => link.send({ action: "branch", index }), {
        "aria-current": String(current),
        style: `margin-left:${Math.min(depth, 16) * 20}px`,
      });
      node.append(
        element("small", {}, `${depth ? "└ " : ""}${position + 1}`),
        element("span", { class: "sl-label" }, text),
        element("small", {}, note),
      );
      return node;
    };
    list.replaceChildren(...(rows ?? []).map(line));
    list.children[focused]?.focus();
  });
  const hint = link.readOnly
    ? "Click a branch to follow it."
    : "Click a token in the text, then force another, type or Run. What followed it stays here.";
  return element("div", {}, element("div", { class: "sl-hint" }, hint), list);
}

export function panel(link, tab) {
  link.watch("status", ({ branches }) => tab.setLabel(branches > 1 ? `Branches (${branches})` : "Branches"));
  return branchList(link, tab.content);
}
