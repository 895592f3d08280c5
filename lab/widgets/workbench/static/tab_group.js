// The row of the tabs in tabs/__init__.py, and the open one. The kernel computes only that, so it is told which.
//
// A tab's module exports `panel(link, tab)`, which returns the tab's element. `tab` has:
//   name                 the tab's name
//   content              a source (see kernel_link.js) of what the Python class's `content` returns
//   chart(id, options)   makes an element that draws what its `chart` returns (see charts.js)
//   setLabel(text)       changes the text on the tab's button
//   open()               opens the tab
// If the module also exports `shared = true`, all the tabs that use it have one element between them.
import { chartMaker } from "../../static/charts.js";
import { button, element, errorBox } from "../../static/dom.js";
import { oneTabStop } from "../../static/focus.js";
import { stageWorking, stepHeading } from "./step.js";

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

/** `modules` has each tab's module, by the tab's name. */
export function tabsPanel(link, modules) {
  const tabs = link.get("tabs");
  const makeChart = chartMaker(link);
  const bar = element("div", { class: "sl-tabs", role: "tablist", "aria-label": "Views" });
  const markTabStop = oneTabStop(bar, "button");
  const view = element("div", { class: "sl-tab-view", role: "tabpanel" });
  const aboutStep = [stepHeading(link), stageWorking(link)];
  const buttons = new Map();
  const panels = new Map();
  let current;

  function show(name) {
    if (name === current) return;
    current = name;
    const { label, group } = tabs.find((tab) => tab.name === name);
    view.dataset.open = name;
    view.ariaLabel = `${label} view`;
    for (const [other, node] of buttons) node.setAttribute("aria-selected", other === name);
    markTabStop(buttons.get(name));
    for (const node of panels.values()) node.hidden = node !== panels.get(name);
    for (const node of aboutStep) node.hidden = group !== "step";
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
      content: tabSource(link, "tab_content", names),
      chart: (id, options) => makeChart(id, tabSource(link, "tab_chart", names), options),
      setLabel: (text) => (buttons.get(name).textContent = text),
      open: () => open(name),
    });
    for (const sharer of names) panels.set(sharer, node);
  }

  for (const { name, label, help, group } of tabs.toSorted((a, b) => a.group.localeCompare(b.group))) {
    buttons.set(
      name,
      button(label, help, () => open(name), { role: "tab", "data-tab": name, "data-group": group }),
    );
  }
  bar.append(...buttons.values());
  for (const { name } of tabs) {
    if (!panels.has(name)) addPanel(name);
  }
  // A tab that the page has opened stays open until the kernel has heard of it.
  link.watch("selection", (selection) => show(bar.awaitingKernel ? current : selection.tab));

  const [heading, working] = aboutStep;
  view.append(heading, element("div", { class: "sl-panels" }, ...new Set(panels.values())), working);
  return element("section", { class: "sl-views" }, bar, errorBox(link, "view"), errorBox(link, "tab"), view);
}
