// A tour: each scene sets up the workbench, gives a task, and asks a question.
import { button, element } from "../../widgets/static/dom.js";

export function tourBar(tours, widget, key) {
  const [title, task, question] = [element("strong"), element("p"), element("strong")];
  const answer = element("span", { class: "site-answer", role: "status" });
  const reveal = button("Show the answer", "", () => showAnswer(true));
  const back = button("Back", "The scene before", () => open(at.name, at.index - 1));
  const next = button("Next", "", () => open(...following()), { class: "sl-primary" });
  const close = button("✕", "Leave the tour", () => show(null), { "aria-label": "Leave the tour" });
  const node = element(
    "section",
    { class: "site-tour", "aria-label": "Tour", hidden: true },
    element("div", { class: "site-tour-place" }, title, element("div", {}, back, next)),
    element("div", {}, task, element("p", {}, question, " ", reveal, answer)),
    close,
  );
  let at = null;

  function following() {
    if (at.index + 1 < tours[at.name].scenes.length) return [at.name, at.index + 1];
    const names = Object.keys(tours);
    return [names[names.indexOf(at.name) + 1], 0];
  }

  function showAnswer(isShown) {
    reveal.hidden = isShown;
    answer.textContent = isShown ? tours[at.name].scenes[at.index].answer : "";
    if (isShown && !next.disabled) next.focus();
  }

  function show(place) {
    at = place;
    node.hidden = !at;
    history.replaceState({ ...history.state, [key]: at }, ""); // so that a reload stays in the tour
    if (!at) return;
    const { scenes, title: name } = tours[at.name];
    title.textContent = `${name}, ${at.index + 1} of ${scenes.length}`;
    task.textContent = scenes[at.index].task;
    question.textContent = scenes[at.index].question;
    back.disabled = !at.index;
    next.disabled = !following()[0];
    next.textContent = following()[1] || next.disabled ? "Next" : "Next tour";
    showAnswer(false);
  }

  function open(name, index = 0) {
    show({ name, index });
    widget.send({ site: "open_scene", tour: name, scene: index });
  }

  const earlier = history.state?.[key];
  if (tours[earlier?.name]?.scenes[earlier.index]) show(earlier);
  const buttons = Object.entries(tours).map(([name, tour]) =>
    button(tour.title, "A tour. Undo brings your own work back.", () => open(name)),
  );
  return { node, open, menu: element("nav", { "aria-label": "Tours" }, element("span", {}, "Tours"), ...buttons) };
}
