// A row of the tabs in tabs/__init__.py. The kernel computes only the open one, so it is told which.
//
// A tab's module exports `panel(link, tab)`, which returns the tab's element. `tab` has:
//   name                 the tab's name
//   content              a source (see kernel_link.js) of what the Python class's `content` returns
//   chart(id, options)   makes an element that draws what its `chart` returns (see charts.js)
//   setLabel(text)       changes the text on the tab's button
//   open()               opens the tab
// If the module also exports `shared = true`, all the tabs that use it have one element between them.
import { button, element, errorBox } from "../../static/dom.js";

/** What a trait last held for any of these tabs. So a closed tab keeps what it showed. */
function tabSource(link, trait, names) {
  const callbacks = [];
  let latest = null;
  let wasOpen = false;
  link.watch(trait, ({ tab, value }) => {
    const reopened = !wasOpen;
    wasOpen = names.includes(tab);
    if (!wasOpen || (reopened && JSON.stringify(value) === JSON.stringify(latest))) return;
    latest = value;
    for (const callback of callbacks) callback(latest);
  });
  return {
    get: () => latest,
    watch(callback) {
      callbacks.push(callback);
      callback(latest);
    },
  };
}

/** The buttons, the error box and the panels of one group, "step" or "text". `modules` are by tab name. */
export function tabGroup(link, group, modules, makeChart) {
  const tabs = link.get("tabs").filter((tab) => tab.group === group);
  const bar = element("div", { class: "sl-tabs", role: "tablist" });
  const buttons = new Map();
  const panels = new Map();
  let current;

  function show(name) {
    current = name;
    for (const [other, node] of buttons) node.setAttribute("aria-selected", other === name);
    for (const node of panels.values()) node.hidden = node !== panels.get(name);
  }
  function open(name) {
    show(name);
    link.send({ action: "tab", name }, bar);
  }
  function addPanel(name) {
    const module = modules[name];
    const names = module.shared
      ? tabs.map((tab) => tab.name).filter((tab) => modules[tab] === module)
      : [name];
    const node = module.panel(link, {
      name,
      content: tabSource(link, `${group}_tab_content`, names),
      chart: (id, options) => makeChart(id, tabSource(link, `${group}_tab_chart`, names), options),
      setLabel: (text) => (buttons.get(name).textContent = text),
      open: () => open(name),
    });
    for (const sharer of names) panels.set(sharer, node);
  }

  for (const { name, label, help } of tabs) {
    const node = button(label, help, () => open(name), { role: "tab", "data-tab": name });
    buttons.set(name, node);
  }
  for (const { name } of tabs) {
    if (!panels.has(name)) addPanel(name);
  }
  link.watch("selection", (selection) => {
    // A tab that the page has opened stays open until the kernel has heard of it.
    show(bar.awaitingKernel ? current : selection.open_tabs[group]);
  });

  bar.append(...buttons.values());
  const panel = element("div", { role: "tabpanel" }, ...new Set(panels.values()));
  return { bar, errors: errorBox(link, `${group}_tab`), panel };
}
