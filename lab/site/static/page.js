// The page around the workbench. It starts the worker, and passes messages between the two.
import { button, element } from "../../widgets/static/dom.js";
import { aboutButton, earlierWorkButton, linkButton, toyButton } from "./dialogs.js";
import { failureText, modelBar } from "./model_bar.js";
import { WorkStorage } from "./storage.js";
import { tourBar } from "./tour_bar.js";
import { Weights } from "./weights.js";
import { WidgetModel } from "./widget_model.js";

const byId = (id) => document.getElementById(id);
const beside = (name) => new URL(name, import.meta.url);
const site = new URL(".", location).pathname; // several sites may share a host, and so its storage

/** A notice above the workbench. With no text it is hidden. */
function notice(kind) {
  const node = element("div", { class: `sl-notice site-${kind}`, role: kind === "progress" ? "status" : "alert", hidden: true });
  byId("above").append(node);
  return (text = "") => Object.assign(node, { textContent: text, hidden: !text });
}

function showFatal(failure) {
  const starting = byId("starting");
  starting.hidden = false;
  starting.classList.add("site-failed");
  const hadStarted = document.querySelector(".sl-workbench");
  const stopped = `The lab has stopped${failure.lacksMemory ? " for lack of memory" : `: ${failure.cause}`}. Your work comes back.`;
  const reload = button("Reload", "", () => location.reload());
  byId("starting-text").replaceChildren(hadStarted ? stopped : failureText(failure, "the lab"), " ", reload);
  hadStarted?.setAttribute("inert", "");
}

/** The part after # never goes to the host. It stays in the address until it has been opened. */
function followLinks(widget, tours, openTour, showProblem) {
  const forget = () => history.replaceState(history.state, "", location.pathname + location.search);
  function follow() {
    const [, kind, value] = location.hash.match(/^#(scene|tour)=(.*)$/s) ?? [];
    showProblem();
    if (kind === "scene") return widget.send({ site: "open_link", text: value });
    if (kind === "tour" && Object.hasOwn(tours, value)) openTour(value);
    else if (location.hash) showProblem("The part of this link after # is neither a scene nor a tour of this site.");
    forget();
  }
  widget.on("msg:custom", (message) => message.site === "open_link" && forget());
  window.addEventListener("hashchange", follow);
  follow();
}

function keepWork(storage, widget, text, showProblem) {
  try {
    storage.store(text, `${widget.get("_controls").text.slice(0, 80)} · ${widget.get("_editor").text.slice(0, 80)}`);
    showProblem();
  } catch {
    showProblem(
      "Your work is not being kept: this browser's storage is full or switched off. " +
        "Delete some earlier work, or choose Share, and Save the run.",
    );
  }
}

/** The workbench fills what the bars above it leave of the window. */
function followHeight() {
  const measure = () => document.body.style.setProperty("--above", `${byId("above").offsetHeight}px`);
  new ResizeObserver(() => requestAnimationFrame(measure)).observe(byId("above"));
}

async function start() {
  const worker = new Worker(beside("worker.js"), { type: "module" });
  worker.onerror = (event) => showFatal({ cause: event.message, lacksNetwork: !event.message });
  const [manifest, workbench] = await Promise.all([
    fetch(beside("site.json")).then((response) => response.json()),
    import(beside("workbench.js")),
  ]);
  const [widget, storage] = [new WidgetModel(worker), new WorkStorage(site)];
  const weights = await Weights.open(site, manifest.files);
  const model = modelBar(manifest, weights, worker, widget);
  const above = byId("above");
  const [showDecoding, showLinkProblem, showStorageProblem, showChartProblem] = ["progress", "problem", "problem", "problem"].map(notice);

  function showWorkbench() {
    const tour = tourBar(manifest.tours, widget, "tour");
    const buttons = [toyButton(above, widget), earlierWorkButton(above, widget, storage), aboutButton(above, manifest)];
    byId("bar").append(tour.menu, ...buttons, linkButton(above, widget));
    above.append(model.node, tour.node);
    byId("starting").hidden = true;
    workbench.default.render({ model: widget, el: document.querySelector("main") });
    followLinks(widget, manifest.tours, tour.open, showLinkProblem);
    if (!weights.isCached) model.start(); // only now, so that it doesn't slow the download of the lab itself
  }

  const handlers = {
    widget({ json, buffers }) {
      const isFirst = !widget.get("_tabs");
      widget.receive(JSON.parse(json), buffers);
      if (isFirst) showWorkbench();
    },
    decoding({ done, total }) {
      showDecoding(done < total ? `The model is reading: ${done} of ${total} tokens. The controls wait for it.` : "");
      widget.receive({ custom: {} }); // or the workbench would say that its kernel is silent
    },
    store: ({ text }) => keepWork(storage, widget, text, showStorageProblem),
    keep_aside: () => storage.keepAside(),
    model_ready: model.ready,
    model_failed: model.fail,
    plotly_failed: () => showChartProblem("The download of the charts' code failed. Check the connection, and reload."),
    failed: showFatal,
  };
  worker.onmessage = ({ data }) => handlers[data.kind](data);
  if (weights.isCached) await model.start(); // first, so that saved work can be opened at once
  worker.postMessage({ kind: "start", saved: storage.open(Boolean(location.hash)) });
}

export function main() {
  if (byId("starting").classList.contains("site-failed")) return; // check_browser.js has said why
  followHeight();
  start().catch((error) => showFatal({ cause: error.message, lacksNetwork: true }));
}
