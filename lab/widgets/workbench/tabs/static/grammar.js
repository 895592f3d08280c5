// The Grammar tab. The kernel sends the step's facts, the diagram and the diagnosis as escaped HTML.
import { button, element, show, showHtml } from "../../../static/dom.js";
import { markedEditor } from "./marked_editor.js";

const STARTER = 'root ::= " yes" | " no"\n';
const CHECKING_PAUSE_MS = 200;

const ask = (link, about, value, field) => link.send({ action: "ask", about, value }, field);

/** The menu of grammars, the Apply button, and the editor with its errors and warnings. */
function rulesEditor(link, content, onChoice) {
  const bundled = link.get("bundled_grammars");
  const choices = [
    ["", "No grammar"],
    ...Object.keys(bundled).map((name) => [name, name]),
    ["custom", "Your own"],
  ];
  const picker = element(
    "select",
    { "aria-label": "Grammar", title: "A bundled grammar, or your own" },
    ...choices.map(([value, label]) => element("option", { value }, label)),
  );
  const { node, field: source, paint } = markedEditor("Grammar source");
  source.title = "GBNF, or a JSON Schema to turn into GBNF";
  const problem = element("div", { class: "sl-error", role: "alert", "data-place": "grammar" });
  const warnings = element("div", { class: "sl-warning" });

  let typing;
  function send() {
    clearTimeout(typing);
    source.shownValue = undefined; // a schema comes back as rules, even if they are the ones in use
    link.send({ action: "grammar", source: source.value });
  }
  const apply = button("Apply", "Use these rules from the next token on (Ctrl+Enter)", send);
  const edited = () => source.value !== link.get("grammar").source.replace(/\r\n?/g, "\n");

  function refresh() {
    const view = content.get();
    const marks = (spans, name) => (spans ?? []).map((span) => [...span, name]);
    if (edited()) paint(source.value, [], view?.draft.line);
    else
      paint(link.get("grammar").source, [...marks(view?.spans, "sl-next"), ...marks(view?.calls, "sl-open")]);
    problem.textContent = link.get("errors").grammar ?? view?.draft.error ?? "";
    problem.hidden = !problem.textContent;
    warnings.textContent = view?.draft.warnings.join("\n") ?? "";
    apply.classList.toggle("sl-primary", edited());
    onChoice(Boolean(picker.value));
  }

  // What the user wrote survives a look at a bundled grammar.
  let own = STARTER;
  picker.addEventListener("change", () => {
    source.value = picker.value === "custom" ? own : (bundled[picker.value] ?? "");
    send();
    refresh();
  });
  source.addEventListener("input", () => {
    own = source.value;
    picker.value = picker.shownValue = "custom";
    clearTimeout(typing);
    typing = setTimeout(() => ask(link, "draft", edited() ? source.value : null, apply), CHECKING_PAUSE_MS);
    refresh();
  });
  source.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    send();
    if (source.value.trimStart().startsWith("{")) source.blur(); // or its GBNF would not replace it
  });
  link.watch("grammar", (grammar) => {
    show(picker, grammar.name);
    show(source, grammar.source);
    if (grammar.name === "custom") own = grammar.source;
    refresh();
  });
  content.watch(refresh);
  link.watch("errors", refresh);
  return { picker, apply, parts: [node, problem, warnings] };
}

function testBox(link, content) {
  const field = element("textarea", {
    rows: 1,
    class: "sl-code",
    placeholder: "Test a string",
    "aria-label": "Test a string",
    title: "Is it complete, unfinished or rejected under the rules in the editor?",
    spellcheck: "false",
    oninput: () => ask(link, "test", field.value, field),
  });
  const verdict = element("div", { class: "sl-tested", role: "status" });
  content.watch((view) => {
    verdict.textContent = view?.test.reason ?? "";
    verdict.dataset.verdict = view?.test.verdict ?? "";
  });
  return [field, verdict];
}

function railroadBox(link, content) {
  const rules = element("select", { "aria-label": "Rule to draw", title: "The rule in the diagram" });
  rules.addEventListener("change", () => ask(link, "rule", rules.value || null));
  const drawing = element("div", { class: "sl-scroll sl-railroad" });
  const title = element("h4");
  drawing.addEventListener("click", ({ target }) => {
    const name = target.closest(".non-terminal")?.querySelector("title").textContent;
    if (name) choose(name);
  });
  function choose(name) {
    rules.value = name;
    ask(link, "rule", name);
  }
  content.watch((view) => {
    const { rules: names = [], rule = "", svg = "" } = view?.railroad ?? {};
    if (rules.shownNames !== names.join()) {
      const chosen = names.includes(rules.value) ? rules.value : "";
      rules.shownNames = names.join();
      rules.replaceChildren(
        element("option", { value: "" }, "Follow the text"),
        ...names.map((name) => element("option", {}, name)),
      );
      rules.value = chosen;
    }
    title.textContent = `The rule ${rule}`;
    showHtml(drawing, svg);
  });
  return { choose, parts: [element("header", {}, title, rules), drawing] };
}

function stepBox(link, content, chooseRule) {
  const heading = element("h4");
  const walk = (symbol, help, by) =>
    button(symbol, help, () => link.send({ action: "select", by }), { "aria-label": help });
  const facts = element("div", { class: "sl-at-step" });
  const question = element("input", {
    placeholder: "Why not…? Click a token, or type any text",
    "aria-label": "Token to explain",
    title: "Shows the character at which a text fails here",
    spellcheck: "false",
    oninput: () => ask(link, "token", question.value, question),
  });
  const answer = element("div", { class: "sl-answer", role: "status" });
  facts.addEventListener("click", ({ target }) => {
    const clicked = target.closest("[data-ask], [data-rule], [data-position]")?.dataset ?? {};
    if (clicked.rule) chooseRule(clicked.rule);
    if (clicked.position) link.send({ action: "select", position: Number(clicked.position) });
    if (!clicked.ask) return;
    question.value = "";
    ask(link, "token", Number(clicked.ask));
  });
  link.watch("inspection", (step) => (heading.textContent = step.heading));
  content.watch((view) => {
    showHtml(facts, view?.step || "No grammar was on at this step.");
    question.hidden = !view?.step;
    answer.textContent = view?.answer ?? "";
  });
  const header = element("header", {}, walk("◀", "Earlier token", -1), walk("▶", "Later token", 1), heading);
  return [header, facts, question, answer];
}

/** Open the tab when a chain first has a grammar, unless the user has left the default tab. */
function openWithFirstGrammar(link, tab) {
  let hadGrammar = false;
  link.watch("grammar", ({ name }) => {
    if (name && !hadGrammar && link.get("selection").open_tabs.text === "surprise") tab.open();
    hadGrammar = Boolean(name);
  });
}

export function panel(link, tab) {
  const { content } = tab;
  openWithFirstGrammar(link, tab);

  const masking = element(
    "select",
    {
      "aria-label": "Masking",
      title: "Masking first and resampling give different distributions from one grammar",
    },
    element("option", {}, "Mask first"),
    element("option", {}, "Resample, as llama.cpp does"),
  );
  masking.addEventListener("change", () =>
    link.send({ action: "masking", resample: masking.selectedIndex === 1 }),
  );
  link.watch("grammar", ({ resample }) => (masking.selectedIndex = Number(resample)));

  const diagnosis = element("div");
  const diagnose = button(
    "Why doesn't it end?",
    "Find what the text repeats, and what blocks its exit",
    () => {
      const on = diagnose.getAttribute("aria-pressed") !== "true";
      diagnose.setAttribute("aria-pressed", on);
      ask(link, "diagnosing", on);
    },
  );
  content.watch((view) => showHtml(diagnosis, view?.diagnosis ?? ""));

  const body = element("div", { class: "sl-grammar-body" });
  const whenChosen = [body, masking];
  const editor = rulesEditor(link, content, (chosen) =>
    whenChosen.forEach((node) => (node.hidden = !chosen)),
  );
  whenChosen.push(editor.apply);
  editor.apply.hidden = body.hidden;
  const railroad = railroadBox(link, content);
  body.append(
    element("div", {}, ...editor.parts, ...testBox(link, content), ...railroad.parts),
    element(
      "div",
      {},
      tab.chart("mask_chart", { byPosition: true }),
      ...stepBox(link, content, railroad.choose),
    ),
  );

  const heading = element("header", {}, editor.picker, editor.apply, masking, diagnose);
  return element("section", { class: "sl-grammar" }, heading, diagnosis, body);
}
