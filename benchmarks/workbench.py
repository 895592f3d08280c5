"""The workbench's delays in JupyterLab and Chromium, beside those of a bare anywidget in the same page.

python -m benchmarks.workbench
"""

import statistics
import tempfile
import time
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from tests.support.jupyter import BROWSER_FLAGS, find_browser, run_workbench, serving
from tests.support.pages import card, open_tab, press, run_cell

BARE = '''import anywidget, traitlets
class Bare(anywidget.AnyWidget):
    _esm = """export default { render({ model, el }) {
      el.innerHTML = '<div class="bare"><input type="range" data-lm-suppress-shortcuts="true"><p></p></div>';
      el.querySelector("input").oninput = ({ target }) => model.send(target.value);
      model.on("change:text", () => (el.querySelector("p").innerHTML = model.get("text")));
    } }"""
    text = traitlets.Unicode().tag(sync=True)
bare = Bare()
bare.on_msg(lambda _, value, __: setattr(bare, "text", value))
bare'''

# Logits come from a table, so that the model's own slowing with a long context doesn't count.
WIDE = """import numpy as np, resource, time
class Wide:
    name, device, context, start_token, chat_template = "wide", "NumPy", 5000, None, None
    vocabulary_size, end_tokens = 128_256, frozenset()
    rows = np.random.default_rng(0).normal(0, 3, (16, 128_256)).astype(np.float32)
    times = []
    def token_bytes(self, token): return b" t%d" % token
    def logits(self, tokens, prompt_length=None):
        self.times.append(time.perf_counter())
        return self.rows[len(tokens) % 16].copy()
peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
before = peak()
lab.Workbench(Wide(), [1], max_tokens=4000)"""
WIDE_REPORT = """first, last = (500 / (Wide.times[start + 500] - Wide.times[start]) for start in (10, 3490))
print(f"tokens a second: first 500 {first:.0f}, last 500 {last:.0f}; peak +{peak() - before:.0f} MB")"""

# From a slider's input event to new content in the page, and to the end of a chart's redraw.
ARM = """(slider, [scope, watched]) => {
  const root = slider.closest(scope), chart = root.querySelector("[data-chart=stage_chart]");
  window.delays = new Promise((resolve) => slider.addEventListener("input", async () => {
    const started = performance.now(), since = () => performance.now() - started;
    const changed = new Promise((done) => new MutationObserver((_, observer) => {
      observer.disconnect();
      done(since());
    }).observe(root.querySelector(watched), { childList: true }));
    const redrawn = (done) => chart.once("plotly_afterplot", () => done(since()));
    const drawn = chart?.clientWidth && new Promise(redrawn);
    resolve(await Promise.all([changed, drawn]));
  }, { once: true }));
}"""


def delays(page, slider, scope, watched):
    found = []
    for key in ["ArrowLeft", "ArrowRight"] * 15:
        slider.evaluate(ARM, [scope, watched])
        slider.press(key)
        found.append(page.evaluate("window.delays"))
        time.sleep(0.3)
    return [round(statistics.median(column)) if all(column) else None for column in zip(*found, strict=True)]


def slider_report(page, bench):
    slider = card(bench, "TopK").get_by_role("slider")
    open_tab(bench, "Flow")
    flow, _ = delays(page, slider, ".sl-workbench", ".sl-flow-picture")
    open_tab(bench, "Table")
    table, _ = delays(page, slider, ".sl-workbench", ".sl-inspected")
    open_tab(bench, "Decision")
    title = card(bench, "TopK").locator(".sl-title")
    title.click()
    expect(bench.locator(".sl-formula")).to_be_visible()
    expect(bench.locator("[data-chart=stage_chart]")).to_contain_text("removed")
    _, chart = delays(page, slider, ".sl-workbench", ".sl-inspected")
    title.click()
    return f"slider to flow {flow} ms, to table {table} ms, to settled chart {chart} ms"


def measure(page, server):
    run_workbench(page, server)
    first = page.locator(".sl-workbench")
    first.locator(".sl-flow svg").wait_for()
    print(slider_report(page, first))
    bare = run_cell(page, BARE).locator("input")
    print(f"bare anywidget {delays(page, bare, '.bare', 'p')[0]} ms")

    wide = run_cell(page, WIDE).locator(".sl-workbench")
    print(f"128k vocabulary, no text: {slider_report(page, wide)}")
    press(wide, "Run")
    expect(wide.locator(".sl-status")).to_contain_text("token limit", timeout=900_000)
    print(f"after 4,000 tokens: {slider_report(page, wide)}")
    print(run_cell(page, WIDE_REPORT).locator(".jp-OutputArea-output", has_text="MB").inner_text().strip())


def first_paint(page, server):
    """In a new kernel and a new page, so that the imports and the widget's own loading count."""
    # A lesson's notebook, since the workbench's own would start by itself.
    page.goto(f"{server['url']}lab/tree/1-tokens.ipynb?token={server['token']}")
    page.get_by_text("(ipykernel) | Idle").wait_for()
    cell = run_cell(page, "import lab, time\nmodel = lab.load()\nprint(time.time())\nlab.Workbench(model)")
    cell.locator(".sl-flow svg").wait_for()
    painted = time.time()
    print(f"first paint {painted - float(cell.locator('.jp-OutputArea-output').first.inner_text()):.2f} s")


if __name__ == "__main__":
    expect.set_options(timeout=120_000)
    for part in (first_paint, measure):
        with tempfile.TemporaryDirectory() as home, serving(Path(home)) as server, sync_playwright() as tools:
            browser = tools.chromium.launch(executable_path=find_browser(tools), args=BROWSER_FLAGS)
            part(browser.new_page(viewport={"width": 1600, "height": 1000}), server)
