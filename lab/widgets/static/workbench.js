// The workbench's layout.
import { chainPanel } from "./chain.js";
import { chartsPanel } from "./charts.js";
import { controlsPanel } from "./controls.js";
import { element } from "./dom.js";
import { grammarPanel } from "./grammar.js";
import { inspectorPanel } from "./inspector.js";
import { connect } from "./link.js";
import { textPanel } from "./text.js";

function render({ model, el }) {
  const link = connect(model);
  el.append(
    element(
      "div",
      // Without that attribute, JupyterLab takes an arrow key on a slider as "next cell".
      { class: "sl-view sl-workbench tex2jax_ignore mathjax_ignore", "data-lm-suppress-shortcuts": "true" },
      controlsPanel(link),
      textPanel(link),
      element(
        "div",
        { class: "sl-columns" },
        chainPanel(link),
        element("div", { class: "sl-column" }, inspectorPanel(link), grammarPanel(link)),
      ),
      chartsPanel(link),
    ),
  );
  return link.close;
}

export default { render };
