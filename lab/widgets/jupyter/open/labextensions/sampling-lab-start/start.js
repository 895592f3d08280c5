// A JupyterLab extension that starts the workbench when its notebook opens, and offers a notebook's newer
// version. Only `sampling-lab open` loads it.
// It imports nothing, so it needs no build: the last statement is all that JupyterLab asks of an extension.
(() => {
  const NOTEBOOK = "workbench.ipynb";
  const WIDGET = "application/vnd.jupyter.widget-view+json";

  /** The code cells up to the first that makes a workbench, which may need those before it. */
  function cellsToRun(panel) {
    const cells = panel.content.widgets.filter((cell) => cell.model.type === "code");
    const last = cells.findIndex((cell) => /^[^#\n]*\bWorkbench\(/m.test(cell.model.sharedModel.getSource()));
    return cells.slice(0, last + 1);
  }

  /** After a reload of the page, the cell's widget is still in the kernel. */
  async function isLive(cell, kernel) {
    const { content } = await kernel.requestCommInfo({ target_name: "jupyter.widget" });
    return cell.model.outputs.toJSON().some((output) => output.data?.[WIDGET]?.model_id in content.comms);
  }

  async function run(app, panel) {
    const notebook = panel.content;
    for (const cell of cellsToRun(panel)) {
      if (app.shell.currentWidget !== panel) return; // the command would run another notebook's cell
      notebook.deselectAll();
      notebook.activeCellIndex = notebook.widgets.indexOf(cell);
      await app.commands.execute("notebook:run-cell");
      if (cell.model.outputs.toJSON().some((output) => output.output_type === "error")) break;
    }
    await notebook.scrollToItem(notebook.activeCellIndex, "start");
  }

  async function start(app, panel) {
    panel.node.dataset.startsWorkbench = "";
    panel.node.addEventListener("sampling-lab:start", () => run(app, panel));
    await Promise.all([panel.context.ready, panel.sessionContext.ready]);
    const [kernel, cells] = [panel.sessionContext.session?.kernel, cellsToRun(panel)];
    if (!kernel || !cells.length) return;
    await kernel.info;
    if (await isLive(cells.at(-1), kernel)) return;
    if (!cells.every((cell) => cell.model.trusted)) {
      const message = `${NOTEBOOK} is not trusted, so it was not run. Read it, then choose Run ▸ Run All Cells.`;
      await app.commands.execute("apputils:notify", { message, type: "warning", options: { autoClose: false } });
      return;
    }
    if (cells.at(-1).model.executionCount === null) app.shell.collapseLeft(); // later, it stays as it was left
    await run(app, panel);
  }

  /** A notebook's name without its ending, and which of its newer versions it is, or 0. See lab/cli/lessons.py. */
  function versionOf(path) {
    const [, stem, isNewer, number] = path.match(/^(.*?)(\.new(\d*))?(?:\.ipynb)?$/s);
    return { path, stem, number: isNewer ? Number(number || 1) : 0 };
  }

  async function offerNewer(app, panel) {
    const own = versionOf(panel.context.path);
    const { content } = await app.serviceManager.contents.get("");
    const versions = content.filter(({ type }) => type === "notebook").map(({ path }) => versionOf(path));
    const newer = versions.filter(({ stem, number }) => stem === own.stem && number > own.number);
    if (!newer.length) return;
    const { path } = newer.reduce((one, other) => (other.number > one.number ? other : one));
    const open = { label: "Open it", commandId: "docmanager:open", args: { path } };
    const message = `A newer version of this notebook is beside it: ${path}`;
    await app.commands.execute("apputils:notify", { message, type: "info", options: { autoClose: false, actions: [open] } });
  }

  function activate(app) {
    const seen = new WeakSet();
    function onCurrent() {
      const panel = app.shell.currentWidget;
      if (!panel?.context || !panel.sessionContext || seen.has(panel)) return;
      seen.add(panel);
      offerNewer(app, panel);
      if (panel.context.path === NOTEBOOK) start(app, panel);
    }
    app.restored.then(() => {
      app.shell.currentChanged.connect(onCurrent);
      onCurrent();
    });
  }

  const plugin = { id: "sampling-lab-start:plugin", autoStart: true, activate };
  (window._JUPYTERLAB ??= {})["sampling-lab-start"] = {
    init() {},
    get: async () => () => ({ __esModule: true, default: plugin }),
  };
})();
