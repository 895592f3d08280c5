// Small helpers that every panel uses.
import { keepFocus } from "./focus.js";
import { applyInputRules } from "./input.js";

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...children.filter((child) => child != null && child !== false));
  return node;
}

/** An element. Children that are strings stay text. One of the class `sl-widget` is a widget's root. */
export function element(tag, attributes = {}, ...children) {
  const node = filled(document.createElement(tag), attributes, children);
  if (node.classList.contains("sl-widget")) {
    applyInputRules(node);
    keepFocus(node);
  }
  return node;
}

export function svgElement(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function button(label, title, onclick, attributes = {}) {
  return element("button", { type: "button", title, onclick, ...attributes }, label);
}

/**
 * Show the kernel's value in a field, unless that is the value it showed last time.
 * What the user has typed since, even if it was refused, is then never overwritten.
 */
export function show(field, value) {
  if (field.shownValue === value) return;
  field.shownValue = value;
  if (field.type === "checkbox") field.checked = value;
  else if (!field.awaitingKernel && !field.matches("textarea:focus")) field.value = value;
}

/** Show HTML that the kernel has escaped, unless it is there already. */
export function showHtml(node, html) {
  if (node.shownHtml === html) return;
  node.shownHtml = html;
  node.innerHTML = html;
}

/** After an error, put the kernel's values back: in a checkbox at once, and in text when the error goes. */
export function revertWithError(link, place, container) {
  let hadError = false;
  link.watch("errors", (errors) => {
    const hasError = Boolean(errors[place]);
    if (hadError || hasError) {
      for (const field of container.querySelectorAll(hasError ? "[type=checkbox]" : "input, textarea")) {
        const value = field.shownValue;
        field.shownValue = undefined;
        show(field, value);
      }
    }
    hadError = hasError;
  });
}

/** A place for the errors that belong to one part of the workbench. */
export function errorBox(link, ...places) {
  const box = element("div", { class: "sl-error", role: "alert", "data-place": places[0] });
  link.watch("errors", (errors) => {
    box.textContent = places
      .map((place) => errors[place])
      .filter(Boolean)
      .join("\n");
    box.hidden = !box.textContent;
  });
  return box;
}

/** Select a field's text and copy it. It resolves to words that say what has happened. */
export async function copyFrom(field) {
  field.select();
  // Only a secure page has the clipboard, and the browser may refuse it.
  const copied = await navigator.clipboard?.writeText(field.value).then(
    () => true,
    () => false,
  );
  return copied ? "Copied" : "Selected: press Ctrl+C";
}

/** Inside a notebook, Enter in a field doesn't fire `change` by itself. */
export function commitOnEnter({ key, target, isComposing }) {
  const typed = target.matches("input") && ["number", "text"].includes(target.type);
  if (key === "Enter" && typed && !isComposing) target.dispatchEvent(new Event("change"));
}
