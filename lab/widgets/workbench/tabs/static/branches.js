// The tree of continuations, which grows from the prompt on the left. The stylesheet draws its lines.
import { button, element } from "../../../static/dom.js";
import { oneTabStop } from "../../../static/focus.js";

function segmentButton(link, { position, text, note, current }, index) {
  const help = `${text}\nFrom token ${position + 1} · ${note}\nClick to go to this branch`;
  const node = button("", help, () => link.send({ action: "branch", index }), {
    "aria-current": String(current),
  });
  const label = text.trim() ? text : text.replaceAll(" ", "␣");
  node.append(element("span", { class: "sl-label" }, label), element("small", {}, note));
  return node;
}

/** Nested lists, from rows that come depth first. */
function nested(link, rows) {
  const root = element("li", { class: "sl-current" }, element("span", { class: "sl-root" }, "Prompt"));
  const latest = [root]; // the last item at each depth
  rows.forEach((row, index) => {
    const parent = latest[row.depth];
    if (!parent.lastChild.matches("ul")) parent.append(element("ul"));
    latest[row.depth + 1] = element(
      "li",
      { class: row.current && "sl-current" },
      segmentButton(link, row, index),
    );
    parent.lastChild.append(latest[row.depth + 1]);
  });
  return element("ul", {}, root);
}

export function panel(link, tab) {
  link.watch("status", ({ branches }) => tab.setLabel(branches > 1 ? `Branches (${branches})` : "Branches"));
  const tree = element("div", { class: "sl-branches" });
  const markTabStop = oneTabStop(tree, "button");
  let shown;
  tab.content.watch((rows) => {
    const isFirst = !shown;
    if (JSON.stringify(rows) === shown) return;
    shown = rows && JSON.stringify(rows);
    tree.replaceChildren(nested(link, rows ?? []));
    const tip = [...tree.querySelectorAll("[aria-current=true]")].at(-1);
    markTabStop(tip);
    if (tip && (isFirst || !tree.matches(":hover"))) {
      tree.scrollTo(
        tip.offsetLeft + tip.offsetWidth - tree.clientWidth + 8,
        tip.offsetTop - tree.clientHeight / 2,
      );
    }
  });
  const hint = link.readOnly
    ? "Click a branch to follow it."
    : "Click a token in the text, then force another, type or Run. What followed it stays here.";
  return element("div", { class: "sl-tree" }, element("div", { class: "sl-hint" }, hint), tree);
}
