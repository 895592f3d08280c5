"""The widgets in JupyterLab, on a kernel that is like Colab's in the ways that are known to matter.

It has Colab's versions of ipywidgets, ipykernel and IPython, and loses what another thread sends to a widget.
"""

import json
import os
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support import pages
from tests.support.jupyter import open_notebook

pytestmark = pytest.mark.browser
PACKAGES = Path(sys.prefix, "colab")
LIKE_COLAB = """
import sys, threading, types
import ipykernel.comm, ipywidgets

assert ipywidgets.__version__.startswith("7.")
# JupyterLab 4 knows the layout that every widget has only by its number in ipywidgets 8.
for trait in (ipywidgets.Layout._model_module_version, ipywidgets.Layout._view_module_version):
    trait.default_value = "2.0.0"
ipywidgets.Layout.setup_class(vars(ipywidgets.Layout))

output = sys.modules["google.colab.output"] = types.ModuleType("google.colab.output")
output.enable_custom_widget_manager = lambda: None
output._widgets = types.SimpleNamespace(_installed_url="the manager")

lost, send = [], ipykernel.comm.Comm.send

def send_or_lose(comm, data=None, **others):
    if threading.current_thread() is threading.main_thread():
        send(comm, data, **others)
    else:
        lost.append(data)

ipykernel.comm.Comm.send = send_or_lose
import lab
model = lab.load()
"""


@pytest.fixture
def kernel(server):
    if not PACKAGES.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Run `make .venv/colab` first")
    folder = Path(server["root_dir"]).parent / "jupyter_data_dir" / "kernels" / "like-colab"
    folder.mkdir(parents=True, exist_ok=True)
    spec = {
        "argv": [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"],
        "display_name": "Like Colab",
        "language": "python",
        "env": {"PYTHONPATH": os.pathsep.join([str(PACKAGES), *filter(None, [os.getenv("PYTHONPATH")])])},
    }
    (folder / "kernel.json").write_text(json.dumps(spec))
    return folder.name


def test_both_widgets_work_and_stop(page, server, kernel, model):
    code = (
        "bench = lab.Workbench(model, 'Once upon a time', lab.IgnoreEos() | lab.TopK(40), max_tokens=1500)\n"
        "bench"
    )
    with open_notebook(page, server, "colab.ipynb", LIKE_COLAB + code, kernel):
        bench = page.locator(".sl-workbench")
        expect(bench.locator(".sl-flow svg")).to_be_visible(timeout=120_000)
        tokens, stop = bench.locator(".sl-token"), bench.get_by_role("button", name="Stop", exact=True)
        pages.press(bench, "Step")
        expect(tokens).to_have_count(1)
        pages.press(bench, "Run")
        expect(tokens.nth(8)).to_be_visible()
        stop.click()
        expect(bench.get_by_role("button", name="Run", exact=True)).to_be_enabled()
        assert tokens.count() < 1000
        pages.open_tab(bench, "Surprise")
        expect(bench.locator("[data-chart=surprise_chart] .main-svg").first).to_be_visible()
        pages.enter(bench.get_by_label("Chain as text"), "MinP(0.2)")
        expect(pages.card(bench, "MinP")).to_be_visible()

        code = (
            "lab.Comparison(bench, ['Greedy', 'TopK(5)'], ['The cat', 'In 1850'], max_tokens=48, parallel=1)"
        )
        comparer = pages.run_cell(page, code).locator(".sl-comparer")
        pages.press(comparer, "Compare")
        page.wait_for_function("document.querySelector('.sl-comparer progress').value > 0")
        pages.press(comparer, "Stop")
        expect(comparer).to_contain_text("Compare goes on from here")
        pages.press(comparer, "Compare")
        expect(comparer.locator("progress")).to_be_hidden(timeout=90_000)
        expect(comparer.locator(".sl-comparison").first.locator("tbody tr")).to_have_count(2)
        expect(comparer).not_to_contain_text("Unfinished")
        expect(comparer.locator(".sl-chart .main-svg").first).to_be_visible()
        comparer.get_by_role("button", name="Open").first.click()
        expect(bench.get_by_label("Chain as text")).to_have_value("Greedy()")
        with page.expect_download():
            pages.press(comparer, "Export")
        expect(pages.run_cell(page, "print('Lost:', lost)")).to_contain_text("Lost: []")
