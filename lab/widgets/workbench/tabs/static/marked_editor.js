// A text box with line numbers and marks. It is a transparent textarea over a highlighted copy of its text.
import { element } from "../../../static/dom.js";

export function markedEditor(label, { readonly = false } = {}) {
  const field = element("textarea", { wrap: "off", spellcheck: "false", "aria-label": label, readonly });
  const copy = element("pre", { class: "sl-marked", "aria-hidden": "true" });
  const numbers = element("pre", { class: "sl-numbers", "aria-hidden": "true" });
  const node = element("div", { class: "sl-editor" }, numbers, element("div", {}, copy, field));

  function followScroll() {
    copy.style.translate = `${-field.scrollLeft}px ${-field.scrollTop}px`;
    numbers.style.translate = `0 ${-field.scrollTop}px`;
  }
  field.addEventListener("scroll", followScroll);

  function isVisible(mark) {
    const [left, top] = [mark.offsetLeft - field.scrollLeft, mark.offsetTop - field.scrollTop];
    return Math.min(left, top) >= 0 && left < field.clientWidth - 16 && top < field.clientHeight - 16;
  }

  /** Marks are [start, end, class], in the code points of `text`, as Python counts. */
  function paint(text, marks = [], faultyLine = null) {
    const characters = marks.length ? Array.from(text) : null;
    const plain = (from, to) => (characters?.slice(from, to).join("") ?? text).replace(/\r\n?/g, "\n");
    const parts = [];
    let done = 0;
    for (const [start, end, name] of marks.toSorted((one, other) => one[0] - other[0])) {
      parts.push(plain(done, start), element("mark", { class: name }, plain(start, end)));
      done = end;
    }
    copy.replaceChildren(...parts, plain(done));
    const lines = Array.from(field.value.split("\n"), (_, index) => `${index + 1}\n`);
    const at = faultyLine ? faultyLine - 1 : lines.length;
    numbers.replaceChildren(
      lines.slice(0, at).join(""),
      element("b", {}, lines[at] ?? ""),
      lines.slice(at + 1).join(""),
    );

    const next = [...copy.querySelectorAll(".sl-next")];
    if (next.length && !field.matches(":focus") && !next.some(isVisible)) {
      const { offsetLeft: left, offsetTop: top } = next[0];
      field.scrollTo(
        left < field.clientWidth - 16 ? 0 : left - field.clientWidth / 2,
        top - field.clientHeight / 2,
      );
    }
    followScroll();
  }
  return { node, field, paint };
}
