// The chain editor. Its cards are built from the stages' declarations.
import { button, element, errorBox, revertWithError, show } from "../../static/dom.js";
import { keepDraft } from "../../static/drafts.js";
import { grip } from "./dragging.js";

function parameterControl(control, set) {
  const label = { "aria-label": control.name };
  const fields = [];
  if (control.kind === "bool") {
    fields.push(
      element("input", {
        type: "checkbox",
        ...label,
        onchange: (event) => set(event.target.checked, event.target),
      }),
    );
  } else if (control.kind === "choice") {
    const options = control.choices.map((choice) => element("option", {}, String(choice)));
    const choose = ({ target }) => set(control.choices[target.selectedIndex], target);
    fields.push(element("select", { ...label, onchange: choose }, ...options));
  } else {
    const numeric = control.kind === "int" || control.kind === "float";
    const step = control.slider?.[2] ?? (control.kind === "int" ? 1 : "any");
    const typed = element("input", {
      type: numeric ? "number" : "text",
      step,
      spellcheck: "false",
      readonly: control.fixed,
      ...label,
    });
    typed.addEventListener("change", () => set(typed.value, typed));
    if (control.slider) {
      const [min, max] = control.slider;
      const slider = element("input", { type: "range", min, max, step, ...label });
      slider.addEventListener("input", () => {
        typed.value = slider.value;
        set(slider.value, slider);
      });
      fields.push(slider);
    }
    fields.push(typed);
  }
  const row = element(
    "div",
    { class: "sl-parameter", title: control.help },
    element("span", {}, control.name),
    ...fields,
  );
  const update = (value) => {
    // While a slider is ahead of the kernel, the number beside it follows the slider.
    if (fields[0].awaitingKernel) fields.at(-1).shownValue = value;
    for (const field of fields) show(field, value);
  };
  return { row, update };
}

function stageCard(link, card, index, count) {
  const edit = (change, field) => link.send({ action: "chain", index, name: card.name, ...change }, field);
  const setter = (parameter) => (value, field) => edit({ edit: "set", parameter, value }, field);
  const tool = (symbol, help, change, disabled) =>
    button(symbol, help, () => edit(change), { class: "sl-tool", "aria-label": help, disabled });

  const on = element("input", {
    type: "checkbox",
    title: "Switch on or off",
    "aria-label": `${card.name} on`,
  });
  on.addEventListener("change", () => setter("enabled")(on.checked, on));
  function explain() {
    link.send({ action: "stage", index, card: true });
    const open = link.get("tabs").find(({ name }) => name === link.get("selection").tab);
    if (open.group !== "step") link.send({ action: "tab", name: "decision" });
  }
  const title = button("", card.help, explain, { class: "sl-title" });
  const controls = card.controls.map((control) => parameterControl(control, setter(control.name)));
  const rows = (folded) =>
    controls.filter((_, at) => card.controls[at].folded === folded).map(({ row }) => row);
  const more = element("div", { hidden: true }, ...rows(true));
  function toggleMore() {
    more.hidden = !more.hidden;
    unfold.ariaExpanded = !more.hidden;
  }
  const unfold = button("⋯", "More parameters", toggleMore, {
    class: "sl-tool",
    "aria-expanded": "false",
    "aria-label": `More parameters of ${card.name}`,
    hidden: !rows(true).length,
  });
  const node = element(
    "li",
    { class: "sl-card", "data-name": card.name },
    element(
      "header",
      {},
      grip(
        `Drag ${card.name}`,
        () => node,
        (by) => edit({ edit: "move", by }),
      ),
      on,
      title,
      unfold,
      tool("↑", `Move ${card.name} earlier`, { edit: "move", by: -1 }, index === 0),
      tool("↓", `Move ${card.name} later`, { edit: "move", by: 1 }, index === count - 1),
      tool("✕", `Remove ${card.name}`, { edit: "remove" }),
    ),
    ...rows(false),
    more,
  );
  function update(latest) {
    title.textContent = latest.title;
    show(on, latest.enabled);
    node.classList.toggle("sl-card-off", !latest.enabled);
    latest.controls.forEach((control, at) => controls[at].update(control.value));
  }
  return { node, update };
}

/** What a card is built from: all but its values. */
const structureOf = (card) => [card.name, card.help, card.controls.map(({ value, ...rest }) => rest)];

/** The menu of decoders, and the chosen one's card, which stands around the stages' cards. */
function decoderControls(link, stages) {
  const menu = element("select", {
    "aria-label": "Decoder",
    title: "A way to search for a whole text, such as beam search. With none, the chain draws token by token.",
    "data-confirm": true,
    onchange: () => link.send({ action: "chain", edit: "decoder", name: menu.value }),
  });
  const own = element("div", { class: "sl-decoder-controls" });
  const node = element("div", {}, own, stages);
  let [shownMenu, structure, controls] = [null, null, []];
  const showChosen = () => (menu.value = link.get("decoder").card?.name ?? "");
  link.watch("decoder", ({ menu: choices, card }) => {
    if (JSON.stringify(choices) !== shownMenu) {
      shownMenu = JSON.stringify(choices);
      const options = choices.map(({ name, help }) => element("option", { title: help }, name));
      menu.replaceChildren(element("option", { value: "" }, "No decoder"), ...options);
    }
    showChosen();
    node.className = card ? "sl-decoder" : "";
    const latest = JSON.stringify(card && structureOf(card));
    if (latest !== structure) {
      structure = latest;
      const setter = (parameter) => (value, field) =>
        link.send({ action: "chain", edit: "set_decoder", name: card.name, parameter, value }, field);
      controls = card?.controls.map((control) => parameterControl(control, setter(control.name))) ?? [];
      const title = card ? [element("b", { title: card.help }, card.name)] : [];
      own.replaceChildren(...title, ...controls.map(({ row }) => row));
    }
    card?.controls.forEach((control, at) => controls[at].update(control.value));
  });
  link.watch("errors", (errors) => errors.chain && showChosen());
  return { menu, node };
}

export function chainPanel(link) {
  const list = element("ol", { class: "sl-cards" });
  const decoder = decoderControls(link, list);
  const add = element("select", {
    "aria-label": "Add a stage",
    title: "Every sampler, your own included. With the keyboard, choose one and press Enter.",
    "data-confirm": true,
  });
  add.addEventListener("change", () => {
    link.send({ action: "chain", edit: "add", name: add.value });
    add.selectedIndex = 0;
  });
  const preset = ([name, help]) =>
    button(name, help, () => link.send({ action: "chain", edit: "preset", name }));
  const presets = link
    .get("presets")
    .map((group, index) =>
      element(
        "div",
        { class: "sl-presets" },
        element("span", {}, ["Presets", "Engines"][index]),
        ...group.map(preset),
      ),
    );
  const text = element("textarea", {
    rows: 2,
    class: "sl-code",
    "aria-label": "Chain as text",
    title: "The chain as Python and the command line write it. Copy it, or type another and press Enter.",
    spellcheck: "false",
    onchange: () => link.send({ action: "chain", edit: "text", text: text.value }),
    onkeydown(event) {
      if (event.key !== "Enter" || event.isComposing) return;
      event.preventDefault();
      text.dispatchEvent(new Event("change"));
    },
  });
  keepDraft(link, "chain", text, { commits: true });

  let cards = [];
  let structure = null;
  function markChosen() {
    cards.forEach(({ node }, index) =>
      node.classList.toggle("sl-card-chosen", index === link.get("inspection").stage),
    );
  }
  link.watch("catalogue", (families) => {
    const option = ({ name, help }) => element("option", { title: help }, name);
    const groups = families.map(({ family, stages }) =>
      element("optgroup", { label: family }, ...stages.map(option)),
    );
    add.replaceChildren(element("option", { hidden: true }, "Add a stage…"), ...groups);
  });
  link.watch("editor", (editor) => {
    // Cards are rebuilt only when they must be: a slider that is replaced drops the drag.
    const latest = JSON.stringify(editor.cards.map(structureOf));
    if (latest !== structure) {
      structure = latest;
      cards = editor.cards.map((card, index) => stageCard(link, card, index, editor.cards.length));
      list.replaceChildren(...cards.map(({ node }) => node));
    }
    editor.cards.forEach((card, index) => cards[index].update(card));
    // `show` spares a box that has the focus, but this one keeps it after Enter.
    if (text.value === text.shownValue) text.value = editor.text;
    show(text, editor.text);
    markChosen();
  });
  link.watch("inspection", markChosen);

  const notes = element("div", { class: "sl-warning", role: "status" });
  link.watch("chain_notes", (lines) => (notes.textContent = lines.join("\n")));

  const heading = element("header", {}, element("h3", {}, "Chain"), decoder.menu, add);
  const panel = element(
    "section",
    { class: "sl-chain" },
    heading,
    element("div", { class: "sl-chain-body" }, decoder.node, text, ...presets),
    // Below the cards, so that a slider holds still as they come and go.
    errorBox(link, "chain"),
    notes,
  );
  revertWithError(link, "chain", panel);
  return panel;
}
