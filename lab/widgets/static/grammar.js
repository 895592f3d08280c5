// The grammar box.
import { button, element, errorBox, show } from "./dom.js";

const STARTER = 'root ::= " yes" | " no"\n';

export function grammarPanel(link) {
  const { bundled } = link.get("grammar");
  const choices = [["", "None"], ...Object.keys(bundled).map((name) => [name, name]), ["custom", "Your own"]];
  const picker = element(
    "select",
    { "aria-label": "Grammar" },
    ...choices.map(([value, label]) => element("option", { value }, label)),
  );
  const source = element("textarea", {
    class: "sl-code",
    rows: 6,
    wrap: "off",
    spellcheck: "false",
    "aria-label": "Grammar source",
  });
  const warnings = element("div", { class: "sl-warning" });
  const send = (text) => link.send({ action: "grammar", source: text });
  const apply = button("Apply", "Use these rules from the next token on (Ctrl+Enter)", () =>
    send(source.value),
  );
  const editor = element("div", {}, source, errorBox(link, "grammar"), warnings);

  // What the user wrote survives a look at a bundled grammar.
  let own = STARTER;
  function refresh() {
    editor.hidden = apply.hidden = !picker.value;
    apply.classList.toggle("sl-primary", source.value !== link.get("grammar").source.replace(/\r\n?/g, "\n"));
  }
  picker.addEventListener("change", () => {
    source.value = picker.value === "custom" ? own : (bundled[picker.value] ?? "");
    send(source.value);
    refresh();
  });
  source.addEventListener("input", () => {
    own = source.value;
    picker.value = picker.shownValue = "custom";
    refresh();
  });
  source.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) send(source.value);
  });
  link.watch("grammar", (grammar) => {
    show(picker, grammar.name);
    show(source, grammar.source);
    if (grammar.name === "custom") own = grammar.source;
    warnings.textContent = grammar.warnings.join("\n");
    refresh();
  });

  const heading = element("header", {}, element("h3", {}, "Grammar"), picker, apply);
  return element("section", { class: "sl-grammar" }, heading, editor);
}
