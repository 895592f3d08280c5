// The workbench's layout: what the user sets on the left, and what comes of it on the right.
import { commitOnEnter, element } from "../../static/dom.js";
import { connect } from "../../static/kernel_link.js";
import { chainPanel } from "./chain.js";
import { controlsPanel } from "./controls.js";
import { lockWhileLoading, modelNotices } from "./model_menu.js";
import { tabsPanel } from "./tab_group.js";
import { textPanel } from "./text.js";

function modelLine(link) {
  const line = element("div", { class: "sl-model sl-hint" });
  link.watch("controls", (controls) => (line.textContent = line.title = controls.model));
  return line;
}

/** The widget, as anywidget takes it. `tabModules` has each tab's module, by the tab's name. */
export function main(tabModules) {
  function render({ model, el }) {
    const link = connect(model);
    const settings = [controlsPanel(link), chainPanel(link)];
    const results = [textPanel(link), tabsPanel(link, tabModules)];
    lockWhileLoading(link, [...settings, ...results]);
    el.append(
      element(
        "div",
        { class: "sl-view sl-widget sl-workbench tex2jax_ignore mathjax_ignore", onkeydown: commitOnEnter },
        element(
          "div",
          { class: "sl-columns" },
          element("div", { class: "sl-column" }, ...settings, modelLine(link)),
          element("div", { class: "sl-column sl-results" }, modelNotices(link), ...results),
        ),
      ),
    );
    return link.close;
  }
  return { render };
}
