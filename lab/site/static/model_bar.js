// The bar that follows the model's download, and offers the recorded prompts meanwhile.
import { button, element } from "../../widgets/static/dom.js";

const megabytes = (bytes) => Math.round(bytes / 1e6);

export function failureText({ cause, lacksMemory, lacksNetwork }, what) {
  if (lacksMemory) return `There is too little memory for ${what}. Close other tabs and programs, and try again.`;
  if (lacksNetwork) return `The download of ${what} failed. Check the connection, and try again.`;
  return `This browser can't run ${what}. A recent Chrome, Edge or Firefox may. The cause: ${cause}`;
}

export function modelBar(manifest, weights, worker, widget) {
  const progress = element("progress", { "aria-label": "The model's download", max: weights.bytes });
  const text = element("span", { role: "status" });
  const retry = button("Try again", "The parts that have arrived are kept", () => start());
  const ok = button("OK", "Hide this", () => (node.hidden = true));
  const choose = (prompt) => button(prompt, "A recorded prompt", () => widget.send({ site: "open_scene", prompt }));
  const recorded = element("span", { class: "site-recorded" }, "Meanwhile, try", ...manifest.recorded.map(choose));
  const node = element("div", { class: "sl-notice site-model", hidden: true }, progress, text, retry, ok, recorded);

  function show(state, words, done) {
    node.hidden = false;
    node.dataset.state = state;
    text.textContent = words;
    progress.hidden = !["downloading", "loading"].includes(state);
    if (done === undefined) progress.removeAttribute("value");
    else progress.value = done;
    retry.hidden = state !== "failed";
    ok.hidden = state !== "ready";
    recorded.hidden = !["downloading", "failed"].includes(state);
  }

  function showDownload(done) {
    if (weights.isCached) return show("loading", "Loading the model.");
    show("downloading", `Downloading the model: ${megabytes(done)} of ${megabytes(weights.bytes)} MB`, done);
  }

  function fail(failure) {
    show("failed", failureText(failure, "the model"));
  }

  /** It resolves once the worker has been given the weights, or once that has failed. */
  async function start() {
    showDownload(0);
    try {
      const files = await weights.download(showDownload);
      show("loading", "Loading the model.");
      worker.postMessage({ kind: "weights", files, context: manifest.context });
    } catch (error) {
      fail({ cause: error.message, lacksNetwork: error instanceof TypeError, lacksMemory: error instanceof RangeError });
    }
  }

  function ready() {
    show("ready", "This browser wouldn't keep the model, so your next visit downloads it again.");
    node.hidden = weights.isKept;
  }

  return { node, start, fail, ready };
}
