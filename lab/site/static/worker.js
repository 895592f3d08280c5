// The site's worker: Python and llama.cpp in one thread, off the page's. browser/app.py is its other half.
import { Llama } from "./llama.js";

const ROOT = "/site";

async function bytesOf(name) {
  const response = await fetch(name);
  if (!response.ok) throw new TypeError(`Failed to fetch ${name}: ${response.status}`);
  return response.arrayBuffer();
}

async function startPython() {
  // Streaming needs the header application/wasm, which a plain host may not send.
  WebAssembly.instantiateStreaming = async (response, imports) =>
    WebAssembly.instantiate(await (await response).arrayBuffer(), imports);
  const [{ loadPyodide }, runtime] = await Promise.all([import("./pyodide.js"), import("./pyodide.asm.js")]);
  const options = { indexURL: new URL(".", location).href, createPyodideModule: runtime.default };
  const [pyodide, archive] = await Promise.all([
    loadPyodide({ ...options, env: { PYTHONPATH: ROOT } }),
    bytesOf("python.zip"),
  ]);
  pyodide.unpackArchive(archive, "zip", { extractDir: ROOT });
  pyodide.pyimport("importlib").invalidate_caches();
  return pyodide;
}

/** What Python calls. */
const toPage = {
  post: (json, buffers) => postMessage({ kind: "widget", json, buffers }),
  reportDecoding: (done, total) => postMessage({ kind: "decoding", done, total }),
  store: (text) => postMessage({ kind: "store", text }),
  keepAside: () => postMessage({ kind: "keep_aside" }),
};

function report(kind, error) {
  const cause = String(error?.message ?? error).trim().split("\n").at(-1);
  const lacksMemory = error instanceof RangeError || /MemoryError|out of memory/i.test(cause);
  postMessage({ kind, cause, lacksMemory, lacksNetwork: /fetch|NetworkError|importing a module|load failed/i.test(cause) });
}

async function loadLlama({ files, context }) {
  const [script, binary] = await Promise.all([import("./wllama.js"), bytesOf("wllama.wasm")]);
  return Llama.load(script.default, binary, files, context);
}

export function main() {
  let pyodide, app, llama, plotly;
  const python = startPython();
  python.catch(() => {}); // `start` reports it

  // One unit of work at a time, each in a task of its own, so that Stop can come between two.
  const turns = new MessageChannel();
  let hasTurn = false;
  function workSoon() {
    if (!hasTurn) turns.port2.postMessage(null);
    hasTurn = true;
  }
  turns.port1.onmessage = () => {
    hasTurn = false;
    try {
      if (app?.work()) workSoon();
    } catch (error) {
      report("failed", error);
    }
  };

  function fetchPlotly() {
    const folder = `${ROOT}/plotly/package_data`;
    pyodide.FS.mkdirTree(folder);
    plotly ??= bytesOf("plotly.min.js").then(
      (bytes) => pyodide.FS.writeFile(`${folder}/plotly.min.js`, new Uint8Array(bytes)),
      (error) => {
        plotly = undefined;
        throw error;
      },
    );
    return plotly;
  }

  const handlers = {
    async start({ saved }) {
      pyodide = await python;
      app = pyodide.pyimport("lab.site.browser.app").App(`${ROOT}/data`, toPage, saved);
      if (llama) app.model_arrived(llama);
    },

    async weights(message) {
      try {
        llama = await loadLlama(message);
        app?.model_arrived(llama);
        postMessage({ kind: "model_ready" });
      } catch (error) {
        report("model_failed", error);
      }
    },

    event({ json }) {
      app.receive(json);
    },

    /** The first chart and the exported page need Plotly. Other events don't wait for it. */
    event_with_plotly({ json }) {
      fetchPlotly().then(
        () => enqueue({ kind: "event", json }),
        (error) => report("plotly_failed", error),
      );
    },
  };

  let queue = Promise.resolve();
  function enqueue(message) {
    queue = queue
      .then(() => handlers[message.kind](message))
      .then(workSoon)
      .catch((error) => report("failed", error));
  }
  onmessage = ({ data }) => enqueue(data);
}
