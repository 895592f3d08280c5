import subprocess
import sys

import pytest
from playwright.sync_api import expect

import lab
from tests.support.jupyter import presenting
from tests.support.pages import open_tab, press

pytestmark = pytest.mark.browser


def test_the_workbench_alone_fills_a_projector(page, model, tmp_path):
    page.set_viewport_size({"width": 1366, "height": 768})
    with presenting(tmp_path, "--prompt", 'It\'s "{1}"', "--chain", "TopP(0.9)") as link:
        assert page.request.get(link.partition("?")[0] + "api/kernels", max_redirects=0).status in (
            302,
            403,
            404,
        )
        page.goto(link)
        bench = page.locator(".sl-workbench")
        expect(bench.locator(".sl-prompt")).to_have_text('It\'s "{1}"', timeout=120_000)
        press(bench, "Step")
        expect(bench.locator(".sl-token")).to_have_count(1)
        expect(bench.locator(".sl-flow svg")).to_be_in_viewport(ratio=0.99)
        bench.get_by_role("button", name="Stage 1: TopP").click()
        open_tab(bench, "Decision")
        for part in (".sl-text >> nth=0", "[data-chart=stage_chart] .main-svg >> nth=0", ".sl-formula"):
            expect(bench.locator(part)).to_be_in_viewport(ratio=0.99)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        page.goto("about:blank")


def test_a_stopped_presentation_says_so_and_comes_back(browser, tiny_gguf, tmp_path):
    """Its page is not the fixture's, since Voilà logs errors when it loses its server."""
    page, command = browser.new_page(), ("--model", str(tiny_gguf), "--prompt", "ab")
    bench = page.locator(".sl-workbench")
    with presenting(tmp_path, *command) as link:
        page.goto(link)
        for count in (1, 2):  # a reloaded page has a new kernel
            expect(bench.locator(".sl-flow svg")).to_be_visible(timeout=120_000)
            press(bench, "Step")
            expect(bench.locator(".sl-token")).to_have_count(count)
            page.reload()
        expect(bench.locator(".sl-token")).to_have_count(2, timeout=120_000)
    press(bench, "Step")
    expect(bench.locator(".sl-connection")).to_contain_text("the same sampling-lab present command")
    with presenting(tmp_path, *command) as link:
        page.goto(link)
        expect(bench.locator(".sl-token")).to_have_count(2, timeout=120_000)
    assert len(list(tmp_path.glob("sampling-lab-notebooks/*.json"))) == 1
    page.close()


def test_a_run_that_the_context_cannot_hold_is_refused_in_the_terminal(tiny_gguf, tmp_path):
    lab.replay(lab.load(tiny_gguf), "ab", [5] * 40).save(tmp_path / "run.json")
    options = ["--model", tiny_gguf, "--run", "run.json", "--context", "32", "--no-browser"]
    command = [sys.executable, "-m", "lab", "present", *options]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert (result.returncode, "but the context holds 32" in result.stderr) == (2, True)
