// The prompt, the buttons, the model and the seed.
import { button, element, errorBox, revertWithError, show } from "../../static/dom.js";
import { keepDraft } from "../../static/drafts.js";
import { historyButtons } from "./keeping/history.js";
import { modelMenu } from "./model_menu.js";

const TYPING_PAUSE_MS = 350;
// For Step, Run and Stop.
const DRAWING_HELP = [
  "Draw one token, in place of the selected one if there is one",
  "Draw from the selected token, or from the end, up to the limit",
  "Stop after this token",
];
const SEARCHING_HELP = [
  "One more round of the search, or the first of a new one from the selected token or the end",
  "Finish the search, or begin one from the selected token or the end",
  "Stop after this round. The hypotheses stay.",
];

export function controlsPanel(link) {
  const prompt = element("textarea", {
    rows: 2,
    "aria-label": "Prompt",
    placeholder: "Prompt",
    title: "Changing it starts a new text. Undo brings the old one back.",
    spellcheck: "false",
  });
  const system = element("input", {
    "aria-label": "System message",
    placeholder: "System message (optional)",
    title: "It goes before the prompt, in the chat template",
  });
  const chat = element("input", { type: "checkbox" });
  const chatLabel = element("label", {}, chat, "Chat");

  let typing;
  function sendPrompt(field) {
    clearTimeout(typing);
    system.hidden = !chat.checked;
    link.send({ action: "prompt", text: prompt.value, chat: chat.checked, system: system.value }, field);
  }
  for (const field of [prompt, system, chat]) field.addEventListener("change", () => sendPrompt(field));
  // While there is no generated text to lose, the prompt is sent as it is typed.
  prompt.addEventListener("input", () => {
    clearTimeout(typing);
    if (!link.get("status").branches) typing = setTimeout(sendPrompt, TYPING_PAUSE_MS, prompt);
  });
  keepDraft(link, "prompt", prompt, { commits: true });
  keepDraft(link, "system", system, { commits: true });

  function numberField(action, label, help) {
    const field = element("input", { type: "number", step: 1, title: help, "aria-label": label });
    field.addEventListener("change", () => link.send({ action, value: field.value }, field));
    return field;
  }
  const seed = numberField("seed", "Seed", "The same seed gives the same random numbers at every position");
  const length = numberField("max_tokens", "Tokens", "How many tokens Run draws");

  const act = (action) => () => link.send({ action });
  const fresh = button("↻", "Pick a fresh seed, for another text", act("fresh_seed"), {
    "aria-label": "Fresh seed",
    "data-repeats": true,
  });

  const numbers = [
    element("div", { class: "sl-seed" }, element("label", {}, "Seed", seed), fresh),
    element("label", { class: "sl-length" }, "Tokens", length),
  ];
  const settings = element("div", { class: "sl-settings" }, modelMenu(link), chatLabel, ...numbers);
  for (const number of numbers) revertWithError(link, "settings", number);

  const step = button("Step", "", act("step"), { "data-repeats": true, class: "sl-primary" });
  const run = button("Run", "", act("run"), { class: "sl-primary" });
  const stop = button("Stop", "", act("stop"));
  link.watch("decoder", ({ card }) => ([step.title, run.title, stop.title] = card ? SEARCHING_HELP : DRAWING_HELP));
  const reset = button("Reset", "Go back to the prompt. The text stays as a branch.", () =>
    link.send({ action: "rewind", position: 0 }),
  );

  link.watch("controls", (controls) => {
    show(prompt, controls.text);
    show(system, controls.system);
    show(chat, controls.chat);
    show(seed, controls.seed);
    show(length, controls.max_tokens);
    system.hidden = !chat.checked;
    chat.disabled = !controls.has_template;
    chatLabel.title = controls.has_template
      ? "Send the prompt through the model's chat template"
      : "This model has no chat template";
  });
  // A tick that was refused with its prompt goes when that prompt does.
  let wasRefused = false;
  link.watch("errors", (errors) => {
    if (wasRefused && !errors.prompt) chat.checked = link.get("controls").chat;
    wasRefused = Boolean(errors.prompt);
    system.hidden = !chat.checked;
  });
  function showReadiness() {
    const { running, finished, searching } = link.get("status");
    // Dimmed, not disabled: a click that follows a new prompt arrives before the kernel has seen it.
    for (const starter of [step, run])
      starter.classList.toggle("sl-idle", running || (finished && !searching && !link.get("inspection").chosen));
    stop.disabled = !running;
  }
  for (const trait of ["status", "inspection"]) link.watch(trait, showReadiness);

  return element(
    "section",
    { class: "sl-controls" },
    element("div", { class: "sl-prompts" }, system, prompt),
    element(
      "div",
      { class: "sl-actions" },
      element("div", { class: "sl-buttons" }, step, run, stop, reset, ...historyButtons(link)),
      settings,
    ),
    errorBox(link, "prompt", "settings", "run"),
  );
}
