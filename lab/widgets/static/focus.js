// Where the keyboard's focus goes.

const FOCUSABLE = "button, input, select, textarea, [tabindex]";

const isUsable = (node) => !node.disabled && node.checkVisibility();
// It is asked at every redraw, so it must not force a layout, as `checkVisibility` does.
const isLost = (node) => !node.isConnected || node.disabled || node.closest("[hidden]");
const nameOf = (node) =>
  `${node.tagName} ${node.type} ${node.getAttribute("aria-label") ?? node.textContent}`;

/** A node's ancestors below the root, from the outermost down, each with its place among its siblings. */
function pathTo(node, root) {
  const path = [];
  for (let step = node; step !== root; step = step.parentElement) {
    path.unshift({ parent: step.parentElement, index: [...step.parentElement.children].indexOf(step) });
  }
  return path;
}

/** What took a lost control's place: one of the same name, or else whatever now stands there. */
function successor({ node, name, path }) {
  const kept = path.findLastIndex(({ parent }) => parent.isConnected);
  if (kept < 0) return null;
  let inPlace = path[kept].parent;
  const namesakes = [...inPlace.querySelectorAll(FOCUSABLE)].filter((other) => nameOf(other) === name);
  for (const { index } of path.slice(kept))
    inPlace = inPlace.children[index] ?? inPlace.lastElementChild ?? inPlace;
  if (node.isConnected) return node;
  return namesakes.includes(inPlace) ? inPlace : (namesakes[0] ?? inPlace);
}

function nearestUsable(node, root) {
  for (let around = node; root.contains(around); around = around.parentElement) {
    const usable = [around, ...around.querySelectorAll(FOCUSABLE)].filter(
      (other) => other.matches(FOCUSABLE) && (other === node || other.tabIndex >= 0) && isUsable(other),
    );
    if (usable.length) return usable[0];
  }
  return null;
}

/** When the focused control is redrawn, hidden or disabled, focus stays there and doesn't leave the widget. */
export function keepFocus(root) {
  let focused = null;
  root.addEventListener("focusin", ({ target: node }) => {
    focused = { node, name: nameOf(node), path: pathTo(node, root) };
  });
  root.addEventListener("focusout", ({ target }) =>
    // By then, a control that was lost has been succeeded. So this is the user leaving.
    setTimeout(() => {
      if (focused?.node === target && document.activeElement !== target) focused = null;
    }),
  );
  function restore() {
    if (!focused || !isLost(focused.node)) return;
    const next = nearestUsable(successor(focused), root);
    focused = null;
    next?.focus({ preventScroll: true });
  }
  new MutationObserver(restore).observe(root, {
    subtree: true,
    childList: true,
    attributeFilter: ["hidden", "disabled"],
  });
}

/**
 * Make the items in a container one tab stop, with the arrow keys moving between them.
 * ↑ and ↓ go between the elements that match `rows`, if there are such. Call the result after a redraw.
 */
export function oneTabStop(container, items, rows = items) {
  const all = () => [...container.querySelectorAll(items)];
  let name = null;
  function mark(current) {
    for (const item of all()) item.tabIndex = item === current ? 0 : -1;
  }
  function inRow(item, by) {
    const grid = [...Map.groupBy(all(), (other) => other.closest(rows)).values()];
    const at = grid.findIndex((row) => row.includes(item));
    const row = grid[at + by];
    return row?.[Math.min(grid[at].indexOf(item), row.length - 1)];
  }
  const beside = (item, by) => all()[all().indexOf(item) + by];
  const moves = {
    ArrowLeft: (item) => beside(item, -1),
    ArrowRight: (item) => beside(item, 1),
    ArrowUp: (item) => inRow(item, -1),
    ArrowDown: (item) => inRow(item, 1),
    Home: () => all()[0],
    End: () => all().at(-1),
  };
  container.addEventListener("keydown", (event) => {
    if (!(event.key in moves) || !event.target.matches(items)) return;
    event.preventDefault();
    moves[event.key](event.target)?.focus();
  });
  container.addEventListener("focusin", ({ target }) => {
    if (!target.matches(items)) return;
    name = nameOf(target);
    mark(target);
  });
  return (preferred) => mark(preferred ?? all().find((item) => nameOf(item) === name) ?? all()[0]);
}
