// Run by the build, under Node: node compile.mjs RUNTIME ROOT STANDARD. See browser/compiling.py.
import { join } from "node:path";
import { pathToFileURL } from "node:url";

const [runtime, root, standard] = process.argv.slice(2);
const load = (name) => import(pathToFileURL(join(runtime, name)));
const { loadPyodide } = await load("pyodide.js");
const createPyodideModule = (await load("pyodide.asm.js")).default;
const pyodide = await loadPyodide({ indexURL: runtime, createPyodideModule, env: { PYTHONPATH: "/site" } });
pyodide.mountNodeFS("/site", root);
pyodide.mountNodeFS("/standard", standard);
pyodide.pyimport("importlib").invalidate_caches();
try {
  const failure = pyodide.pyimport("lab.site.browser.compiling").try_and_compile("/site", "/standard");
  if (failure) throw new Error(failure);
} catch (error) {
  console.error(error.message);
  process.exit(1);
}
