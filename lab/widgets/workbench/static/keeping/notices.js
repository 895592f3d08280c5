// What the workbench says of its kernel, of the autosave file, of a run that is opening, and of the last action.
import { button, element, errorBox } from "../../../static/dom.js";

const notice = (kind, role, ...children) => element("div", { class: `sl-notice ${kind}`, role }, ...children);

function connectionAdvice(state, isSaved, inVoila, canStart) {
  if (state === "silent") return "Waiting for the kernel. It may be busy, or running a cell.";
  const outcome = isSaved ? "Your work is saved, and comes back." : "With no autosave file, it starts afresh.";
  if (state === "gone") {
    const inNotebook = canStart ? "Press Start again." : "Run its cell again, as Run ▸ Run All Cells does.";
    const cure = inVoila ? "Reload this page." : inNotebook;
    return `This workbench's kernel has stopped or restarted. ${cure} ${outcome}`;
  }
  const command = inVoila ? "the same sampling-lab present command" : "JupyterLab";
  return `The kernel can't be reached. If its server has stopped, start ${command} again and follow the new link. ${outcome}`;
}

function connectionNotice(link) {
  const text = element("span");
  // The lab's JupyterLab extension answers this event, in the notebook that it has marked.
  const start = button("Start again", "Run the workbench's cell again", () =>
    node.dispatchEvent(new Event("sampling-lab:start", { bubbles: true })),
  );
  const node = notice("sl-connection", "alert", text, start);
  link.watchConnection((state) => {
    const { file, failure } = link.get("saving");
    const inVoila = document.body.hasAttribute("data-voila");
    node.hidden = state === "connected";
    node.dataset.state = state;
    node.closest(".sl-workbench")?.classList.toggle("sl-kernel-gone", state === "gone");
    start.hidden = state !== "gone" || !node.closest("[data-starts-workbench]");
    const isSaved = Boolean(file) && !failure;
    text.textContent = node.hidden ? "" : connectionAdvice(state, isSaved, inVoila, !start.hidden);
  });
  return node;
}

function openingNotice(link) {
  const [bar, text] = [element("progress", { "aria-label": "Opening" }), element("span")];
  const cancel = button("Cancel", "Stop opening it. Nothing is lost.", () => link.send({ action: "stop" }));
  const node = notice("sl-opening", "status", bar, text, cancel);
  link.watch("notices", ({ opening }) => {
    node.hidden = !opening;
    if (!opening) return;
    const done = Math.min(opening.done, opening.steps);
    Object.assign(bar, { max: opening.steps || 1, value: done });
    text.textContent = `Opening ${opening.name}: ${done} of ${opening.steps} tokens`;
  });
  return node;
}

function savingNotices(link) {
  const [failure, news] = [notice("sl-saving-failure", "alert"), element("span")];
  const read = button("OK", "Hide this", () => link.send({ action: "saving_news_read" }));
  const newsNotice = notice("sl-saving-news", "status", news, read);
  link.watch("saving", (saving) => {
    failure.textContent = saving.failure ?? "";
    failure.hidden = !saving.failure;
    news.textContent = saving.news ?? "";
    newsNotice.hidden = !saving.news;
  });
  return [failure, newsNotice];
}

function waitingWork(link) {
  const list = element("div", { class: "sl-waiting" });
  const row = (text, index) =>
    notice(
      "sl-waiting-work",
      null,
      element("span", {}, text),
      button("Open", "Put it on the screen", () => link.send({ action: "open_waiting", index })),
      button("Discard", "Take it out of the autosave file", () => link.send({ action: "discard_waiting", index })),
    );
  let shown;
  link.watch("notices", ({ waiting, opening }) => {
    list.hidden = Boolean(opening) || !waiting.length;
    if (shown === JSON.stringify(waiting)) return;
    shown = JSON.stringify(waiting);
    list.replaceChildren(...waiting.map(row));
  });
  return list;
}

/** It floats over the view, so that no control moves when it comes or goes. */
function notes(link) {
  const text = element("span");
  const node = notice("sl-said", "status", text, button("OK", "Hide this", () => link.send({ action: "notes_read" })));
  link.watch("notices", (notices) => {
    text.textContent = notices.notes.join(" ");
    node.hidden = !notices.notes.length;
  });
  return node;
}

/** A workbench that no page shows any more lets another go on with its autosave file. */
function announceView(link) {
  const closed = () => link.request("view_closed");
  link.request("view_opened");
  window.addEventListener("pagehide", closed);
  link.onClose(() => {
    window.removeEventListener("pagehide", closed);
    closed();
  });
}

export function keepingNotices(link) {
  if (link.get("saving").file) announceView(link);
  return [
    connectionNotice(link),
    openingNotice(link),
    ...savingNotices(link),
    errorBox(link, "unexpected", "waiting"),
    waitingWork(link),
    notes(link),
  ];
}
