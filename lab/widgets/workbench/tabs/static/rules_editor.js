// The Grammar tab's menu, editor and Apply button. The kernel holds every text; see grammar_texts.py.
import { button, element } from "../../../static/dom.js";
import { markedEditor } from "./marked_editor.js";

const CHECKING_PAUSE_MS = 200;

const asTyped = (text) => text.replace(/\r\n?/g, "\n");

function grammarMenu(content, onchange) {
  const menu = element("select", {
    "aria-label": "Grammar",
    title: "A bundled grammar, or one of your own. Typing in a bundled one makes a copy.",
    "data-confirm": true,
    onchange,
  });
  let listed;
  content.watch((view) => {
    const { choices = [], chosen = "" } = view?.editor ?? {};
    if (listed !== JSON.stringify(choices)) {
      listed = JSON.stringify(choices);
      menu.replaceChildren(...choices.map(([value, label]) => element("option", { value }, label)));
    }
    if (!menu.awaitingKernel) menu.value = chosen;
  });
  return menu;
}

export function rulesEditor(link, content) {
  const editor = markedEditor("Grammar source");
  const source = editor.field;
  source.title = "GBNF, or a JSON Schema or tools to turn into GBNF";
  const made = markedEditor("The schema's rules", { readonly: true });
  made.field.title = "The rules that the schema becomes";
  made.node.classList.add("sl-made");
  const editors = element("div", { class: "sl-editors" }, editor.node, made.node);
  const problem = element("div", { class: "sl-error", role: "alert", "data-place": "grammar" });
  const warnings = element("div", { class: "sl-warning", tabindex: 0 });

  let typing = null;
  function sendDraft() {
    if (typing === null) return;
    clearTimeout(typing);
    typing = null;
    link.send({ action: "grammar_draft", text: source.value }, source);
  }
  function send(event, field) {
    sendDraft();
    link.send(event, field);
  }
  const applyRules = () => send({ action: "grammar", source: source.value });
  const picker = grammarMenu(content, () => send({ action: "choose_grammar", name: picker.value }, picker));
  const apply = button("Apply", "Use these rules from the next token on (Ctrl+Enter)", applyRules);
  const cautionText = element("span");
  const showInUse = button("Show those in force", "Your text stays in the menu", () =>
    send({ action: "show_grammar_in_use" }),
  );
  const caution = element("div", { class: "sl-warning sl-caution", role: "status" }, cautionText, showInUse);

  function refresh() {
    const view = content.get();
    if (!view) return;
    const { text, rules, applied } = view.editor;
    const isKnown = source.value === asTyped(text);
    const marks = (spans, name) => spans.map((span) => [...span, name]);
    const live = [...marks(view.spans, "sl-next"), ...marks(view.calls, "sl-open")];
    editor.paint(isKnown ? text : source.value, isKnown && !rules ? live : [], view.draft.line);
    made.node.hidden = !rules;
    if (made.field.value !== rules) made.field.value = rules;
    made.paint(rules, rules ? live : []);
    problem.textContent = link.get("errors").grammar ?? view.draft.error;
    problem.hidden = !problem.textContent;
    warnings.textContent = view.draft.warnings.join("\n");
    warnings.hidden = !warnings.textContent;
    apply.classList.toggle("sl-primary", !applied || !isKnown);
    cautionText.textContent = view.editor.caution;
    caution.hidden = !view.editor.caution;
    showInUse.hidden = applied;
  }

  source.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(sendDraft, CHECKING_PAUSE_MS);
    refresh();
  });
  source.addEventListener("blur", sendDraft);
  source.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) applyRules();
  });
  caution.hidden = true;
  content.watch((view) => {
    const isAhead = typing !== null || source.awaitingKernel;
    if (view && !isAhead && source.value !== asTyped(view.editor.text)) source.value = view.editor.text;
    refresh();
  });
  link.watch("errors", refresh);
  return { picker, apply, caution, parts: [editors, problem, warnings] };
}
