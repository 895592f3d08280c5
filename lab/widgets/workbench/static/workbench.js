// The workbench's layout.
import { chartMaker } from "../../static/charts.js";
import { commitOnEnter, element } from "../../static/dom.js";
import { connect } from "../../static/kernel_link.js";
import { chainPanel } from "./chain.js";
import { controlsPanel } from "./controls.js";
import { lockWhileLoading, modelNotices } from "./model_menu.js";
import { stepPanel } from "./step.js";
import { tabGroup } from "./tab_group.js";
import { textPanel } from "./text.js";

function textTabsPanel(link, { bar, errors, panel }) {
  const model = element("span", { class: "sl-model sl-hint" });
  link.watch("controls", (controls) => {
    model.textContent = controls.model;
    model.title = controls.model;
  });
  bar.append(model);
  return element("section", { class: "sl-text-tabs" }, bar, errors, panel);
}

/** The widget, as anywidget takes it. `tabModules` has each tab's module, by the tab's name. */
export function main(tabModules) {
  function render({ model, el }) {
    const link = connect(model);
    const makeChart = chartMaker(link);
    const tabs = (group) => tabGroup(link, group, tabModules, makeChart);
    const controls = controlsPanel(link);
    const panels = [
      textPanel(link),
      element("div", { class: "sl-columns" }, chainPanel(link), stepPanel(link, tabs("step"))),
      textTabsPanel(link, tabs("text")),
    ];
    lockWhileLoading(link, [controls, ...panels]);
    el.append(
      element(
        "div",
        { class: "sl-view sl-widget sl-workbench tex2jax_ignore mathjax_ignore", onkeydown: commitOnEnter },
        controls,
        modelNotices(link),
        ...panels,
      ),
    );
    return link.close;
  }
  return { render };
}
