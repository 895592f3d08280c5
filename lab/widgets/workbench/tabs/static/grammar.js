// The Grammar tab. The kernel sends the step's facts, the diagram and the diagnosis as escaped HTML.
import { button, element, showHtml } from "../../../static/dom.js";
import { keepDraft } from "../../../static/drafts.js";
import { rulesEditor } from "./rules_editor.js";

const ask = (link, about, value, field) => link.send({ action: "ask", about, value }, field);

function testBox(link, content) {
  const field = element("textarea", {
    rows: 1,
    class: "sl-code",
    placeholder: "Test a string",
    "aria-label": "Test a string",
    title: "Is it complete, unfinished or rejected under the rules in the editor?",
    spellcheck: "false",
  });
  keepDraft(link, "test", field, { event: () => ({ action: "ask", about: "test", value: field.value }) });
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
  const drawing = element("div", { class: "sl-scroll sl-railroad", tabindex: 0 });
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
      rules.shownNames = names.join();
      rules.replaceChildren(
        element("option", { value: "" }, "Follow the text"),
        ...names.map((name) => element("option", {}, name)),
      );
    }
    rules.value = names.includes(view?.rule_asked) ? view.rule_asked : "";
    title.textContent = `The rule ${rule}`;
    showHtml(drawing, svg);
  });
  return { choose, parts: [element("header", {}, title, rules), drawing] };
}

function stepBox(link, content, chooseRule) {
  const heading = element("h4");
  const walk = (symbol, help, by) =>
    button(symbol, help, () => link.send({ action: "select", by }), { "aria-label": help, "data-repeats": true });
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

export function panel(link, tab) {
  const { content } = tab;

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
  content.watch((view) => {
    diagnose.setAttribute("aria-pressed", Boolean(view?.diagnosing));
    showHtml(diagnosis, view?.diagnosis ?? "");
  });

  const violation = element("div", { class: "sl-error sl-violation", role: "status", hidden: true });
  content.watch((view) => {
    violation.textContent = view?.violation ?? "";
    violation.hidden = !violation.textContent;
  });

  const body = element("div", { class: "sl-grammar-body" });
  const editor = rulesEditor(link, content);
  content.watch((view) => {
    for (const node of [body, masking, editor.apply]) node.hidden = !view?.editor.chosen;
  });
  const railroad = railroadBox(link, content);
  const chart = tab.chart("mask_chart", { byPosition: true });
  body.append(
    element("div", {}, ...editor.parts, ...testBox(link, content), ...railroad.parts, chart),
    element("div", {}, ...stepBox(link, content, railroad.choose)),
  );

  const heading = element("header", {}, editor.picker, editor.apply, masking, diagnose);
  return element("section", { class: "sl-grammar" }, heading, editor.caution, violation, diagnosis, body);
}
