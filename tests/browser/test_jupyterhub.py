"""A student takes lessons under a real JupyterHub, set up as docs/teaching.md says."""

import os
import shutil

import pytest
from playwright.sync_api import expect

from tests.support import pages
from tests.support.jupyterhub import log_in, serving_hub

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def hub(model, tmp_path_factory):
    if not shutil.which("configurable-http-proxy"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("JupyterHub needs configurable-http-proxy")
    with serving_hub(tmp_path_factory.mktemp("hub")) as record:
        yield record


def test_a_student_logs_in_runs_a_lesson_and_answers_an_exercise(hub, page):
    log_in(page, hub, "6-grammars.ipynb")
    pages.run_all(page)
    expect(page.locator(".jp-OutputArea-output", has_text="Not answered yet")).to_have_count(
        2, timeout=300_000
    )
    bench = page.locator(".sl-workbench")
    pages.press(bench, "Reset")
    pages.press(bench, "Step")
    expect(bench.locator(".sl-token")).to_have_count(1)
    pages.open_tab(bench, "Surprise")
    expect(bench.locator("[data-chart=surprise_chart] .main-svg").first).to_be_visible()

    answer = """lesson6.check_clock('root ::= ([01] [0-9] | "2" [0-3]) ":" [0-9] [0-9]')"""
    expect(pages.run_cell(page, answer)).to_contain_text("It accepts '07:60'", timeout=120_000)
    expect(page.locator("[data-mime-type='application/vnd.jupyter.error']")).to_have_count(0)
