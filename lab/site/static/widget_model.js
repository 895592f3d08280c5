// The object that anywidget gives a widget's script, for a widget whose kernel is the site's worker.

const needsPlotly = ({ action, kind }) => action === "plotly" || (action === "download" && kind === "page");

export class WidgetModel {
  #traits = {};
  #listeners = new Map();
  #worker;

  constructor(worker) {
    this.#worker = worker;
  }

  get(name) {
    return this.#traits[name];
  }

  on(name, callback) {
    this.#listeners.set(name, [...(this.#listeners.get(name) ?? []), callback]);
  }

  off(name, callback) {
    this.#listeners.set(name, this.#listeners.get(name)?.filter((other) => other !== callback) ?? []);
  }

  send(event) {
    const kind = needsPlotly(event) ? "event_with_plotly" : "event";
    this.#worker.postMessage({ kind, json: JSON.stringify(event) });
  }

  /** Take a message from browser/host.py. */
  receive({ traits, custom }, buffers) {
    if (custom) return this.#emit("msg:custom", custom, buffers);
    Object.assign(this.#traits, traits);
    for (const name of Object.keys(traits)) this.#emit(`change:${name}`);
  }

  #emit(name, ...values) {
    for (const callback of this.#listeners.get(name) ?? []) callback(...values);
  }
}
