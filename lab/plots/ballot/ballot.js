// One rater's sitting: the pairs that they drew, and their choices. The browser keeps it across a reload.
const byId = (id) => document.getElementById(id);
const ballot = JSON.parse(byId("contents").textContent);
const STORAGE_KEY = `sampling-lab-ballot-${ballot.id}`;
const CHOICE_KEYS = { 1: "left", 2: "tie", 3: "right" };
const choiceButtons = document.querySelectorAll("[data-choice]");

/** Every pair of texts for one prompt is as likely as any other, and either text is as likely on the left. */
function drawPairs() {
  const pool = ballot.prompts.flatMap(({ texts }, prompt) =>
    texts.flatMap((_, one) => texts.slice(0, one).map((_, other) => [prompt, one, other])),
  );
  return Array.from({ length: Math.min(ballot.pairs, pool.length) }, () => {
    const [[prompt, one, other]] = pool.splice(Math.floor(Math.random() * pool.length), 1);
    return Math.random() < 0.5 ? { prompt, left: one, right: other } : { prompt, left: other, right: one };
  });
}

function newSitting() {
  const bytes = crypto.getRandomValues(new Uint8Array(6));
  const rater = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
  return { rater, name: "", pairs: drawPairs(), choices: [], at: 0, savedAs: "" };
}

/** A browser may refuse a page its storage, in a private window or a sandbox. */
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    byId("unkept").hidden = false;
    return null;
  }
}

const kept = () => withStorage((storage) => JSON.parse(storage.getItem(STORAGE_KEY)));
let sitting = kept() ?? newSitting();

function change(parts) {
  sitting = { ...sitting, ...parts };
  withStorage((storage) => storage.setItem(STORAGE_KEY, JSON.stringify(sitting)));
  show();
}

function show() {
  const { pairs, choices, at, name, savedAs } = sitting;
  const pair = pairs[at];
  byId("ballot").hidden = false;
  byId("pair").hidden = !pair;
  byId("finished").hidden = Boolean(pair);
  byId("count").textContent = pair ? `Pair ${at + 1} of ${pairs.length}` : `${at} of ${at} done`;
  Object.assign(document.querySelector("progress"), { max: pairs.length, value: choices.length });
  if (pair) {
    const { prompt, texts } = ballot.prompts[pair.prompt];
    byId("prompt").textContent = prompt;
    byId("prompt").scrollTop = byId("prompt").scrollHeight; // the texts continue its end
    for (const side of ["left", "right"]) byId(side).textContent = texts[pair[side]].text.replace(/^ /, "");
  }
  for (const button of choiceButtons) button.setAttribute("aria-pressed", button.dataset.choice === choices[at]);
  if (byId("name").value !== name) byId("name").value = name;
  byId("back").disabled = at === 0;
  byId("save").disabled = byId("restart").disabled = !choices.length;
  byId("save").classList.toggle("primary", !pair && !savedAs);
  byId("saved").textContent = savedAs && `Saved as ${savedAs}`;
}

function choose(choice) {
  if (sitting.at === sitting.pairs.length) return;
  const choices = [...sitting.choices];
  choices[sitting.at] = choice;
  change({ choices, at: sitting.at + 1, savedAs: "" });
  scrollTo(0, 0);
  if (sitting.at === sitting.pairs.length) byId("save").focus();
}

function votesFile() {
  const texts = {};
  const votes = sitting.choices.map((choice, at) => {
    const { prompt, left, right } = sitting.pairs[at];
    const { index, texts: offered } = ballot.prompts[prompt];
    texts[index] = offered.map(({ id }) => id);
    return { prompt: index, left: offered[left].id, right: offered[right].id, choice };
  });
  const { format, version, id } = ballot;
  const { rater, name } = sitting;
  return { format, version, ballot: id, rater, name, saved: new Date().toISOString(), votes, texts };
}

function save() {
  const name = sitting.name.match(/[\p{L}\p{M}\p{N}]+/gu) ?? [];
  const download = `${["votes", ...name, sitting.rater].join("-")}.json`;
  const href = URL.createObjectURL(new Blob([`${JSON.stringify(votesFile())}\n`], { type: "application/json" }));
  Object.assign(document.createElement("a"), { href, download }).click();
  change({ savedAs: download });
}

function restart() {
  if (sitting.savedAs || confirm("These votes have not been saved. Discard them?")) change(newSitting());
}

for (const button of choiceButtons) button.onclick = () => choose(button.dataset.choice);
byId("back").onclick = () => change({ at: sitting.at - 1 });
byId("name").oninput = ({ target }) => change({ name: target.value, savedAs: "" });
byId("save").onclick = save;
byId("restart").onclick = restart;
// The second click of a double-click, or a key that is held, would vote on a pair that nobody has read.
addEventListener("click", (event) => event.detail > 1 && event.target.id !== "back" && event.stopPropagation(), true);
addEventListener("keydown", (event) => {
  const { key, repeat, target, ctrlKey, metaKey, altKey } = event;
  if (target.matches("input") || ctrlKey || metaKey || altKey) return;
  if (repeat && key === "Enter") event.preventDefault();
  if (!repeat && Object.hasOwn(CHOICE_KEYS, key)) choose(CHOICE_KEYS[key]);
});
addEventListener("storage", ({ key }) => {
  if (key !== STORAGE_KEY) return;
  sitting = kept() ?? sitting; // another tab has voted
  show();
});
change({});
