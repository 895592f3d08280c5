// A decoder's search, round by round. The kernel sends each picture as SVG, with its text escaped.
import { button, element, show, showHtml } from "../../../static/dom.js";

const RESIZE_PAUSE_MS = 100;
const HELP = "Click a hypothesis to open its steps. ← and → change the round, and ↑ and ↓ the hypothesis.";

/** Buttons and a slider. `go` shows a round, counted from 0. */
function roundControls(go) {
  const title = "Go back and forth through the search";
  const slider = element("input", { type: "range", min: 0, max: 0, "aria-label": "Round", title });
  function move(index) {
    slider.value = index; // which keeps it in range
    go(slider.valueAsNumber, slider);
  }
  slider.addEventListener("input", () => move(slider.value));
  const moves = {
    Home: () => move(0),
    ArrowLeft: () => move(slider.valueAsNumber - 1),
    ArrowRight: () => move(slider.valueAsNumber + 1),
    End: () => move(slider.max),
  };
  const arrow = (face, help, key) => button(face, help, moves[key], { "aria-label": help, "data-repeats": true });
  const [back, forward] = [arrow("◀", "Previous round", "ArrowLeft"), arrow("▶", "Next round", "ArrowRight")];
  const count = element("span", { class: "sl-round" });
  function update({ round, rounds, stored = rounds, place = round }) {
    slider.max = Math.max(stored - 1, 0);
    slider.shownValue = undefined;
    show(slider, place);
    count.textContent = slider.ariaValueText = `Round ${Math.min(round + 1, rounds)} of ${rounds}`;
    back.classList.toggle("sl-idle", place === 0);
    forward.classList.toggle("sl-idle", place >= stored - 1);
  }
  return { nodes: [back, forward, slider, count], moves, update };
}

function finalsMenu(open) {
  const title = "Open the steps of a text that the search ended with";
  const menu = element("select", { "aria-label": "Open a text", "data-confirm": true, title });
  menu.addEventListener("change", () => {
    open(Number(menu.value));
    menu.selectedIndex = 0;
  });
  let shown;
  function update({ finals, finished }) {
    const latest = JSON.stringify([finals, finished]);
    if (latest === shown) return;
    shown = latest;
    menu.replaceChildren(
      element("option", { hidden: true }, finished ? "Final texts…" : "Texts so far…"),
      ...finals.map(([value, label]) => element("option", { value }, label)),
    );
  }
  return { node: menu, update };
}

/** The kernel lays the picture out for the room that there is. */
function reportSize(link, picture) {
  let timer;
  let sent;
  function report() {
    const { clientWidth: width, clientHeight: height } = picture;
    if (!width || sent === `${width} ${height}`) return;
    sent = `${width} ${height}`;
    link.send({ action: "search_size", width, height }, picture);
  }
  const observer = new ResizeObserver(() => {
    clearTimeout(timer);
    timer = setTimeout(report, sent ? RESIZE_PAUSE_MS : 0);
  });
  observer.observe(picture);
  link.onClose(() => {
    clearTimeout(timer);
    observer.disconnect();
  });
}

export function panel(link, tab) {
  const open = (number) => link.send({ action: "hypothesis", number });
  const rounds = roundControls((index, field) => link.send({ action: "round", index }, field));
  const finals = finalsMenu(open);
  const caution = element("span", { class: "sl-search-caution", role: "status" });
  const summary = element("span", { class: "sl-hint" });
  const hint = element("p", { class: "sl-hint" });
  const picture = element("div", { class: "sl-rounds", tabindex: 0, role: "group", "aria-label": HELP });
  const header = element("header", {}, ...rounds.nodes, finals.node);
  const caption = element("div", { class: "sl-search-caption" }, caution, summary);

  function openTarget({ target }) {
    if (target.dataset.hypothesis) open(Number(target.dataset.hypothesis));
  }
  picture.addEventListener("click", openTarget);
  picture.addEventListener("keydown", (event) => {
    const by = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (event.key in rounds.moves) {
      picture.focus(); // the hypotheses are about to be redrawn
      rounds.moves[event.key]();
    } else if (by) {
      const targets = [...picture.querySelectorAll("[data-hypothesis]")];
      const at = targets.indexOf(event.target);
      targets.at(at < 0 ? Math.min(by, 0) : (at + by) % targets.length)?.focus();
    } else if (event.key === "Enter" || event.key === " ") openTarget(event);
    else return;
    event.preventDefault();
  });
  if (!link.readOnly) reportSize(link, picture);

  tab.content.watch((content) => {
    const isEmpty = !content?.picture;
    hint.textContent = content?.hint ?? "";
    hint.hidden = !isEmpty;
    // They keep their room, so that the first picture is laid out at its true size.
    for (const node of [header, picture, caption]) node.style.visibility = isEmpty ? "hidden" : "";
    showHtml(picture, content?.picture ?? "");
    if (isEmpty) return;
    rounds.update(content);
    finals.update(content);
    caution.textContent = caution.title = content.caution;
    summary.textContent = summary.title = content.summary;
    for (const target of picture.querySelectorAll("[data-hypothesis]"))
      target.ariaCurrent = Number(target.dataset.hypothesis) === content.current;
  });
  return element("div", { class: "sl-search" }, hint, header, picture, caption);
}
