"""A researcher comparing chains, in JupyterLab, on the default model."""

import pytest
from playwright.sync_api import expect

import lab

pytestmark = pytest.mark.browser


def test_compare_stop_resume_and_open_a_text(bench, page):
    page.get_by_text("Click to add a cell.").click()
    cell = page.locator(".jp-CodeCell .cm-content").last
    cell.fill(
        "lab.Comparison(bench, {'greedy': 'Greedy'}, lab.cut_prompts('python-docs', 12), max_tokens=12, "
        "parallel=4)"
    )
    cell.press("Control+Enter")
    comparer = page.locator(".sl-comparer")

    def press(name):
        comparer.get_by_role("button", name=name, exact=True).click()

    press("Add the workbench's chain")
    second = comparer.get_by_label("Chain 2", exact=True)
    expect(second).to_have_value("TopK(40) | TopP(0.95) | MinP(0.05) | Temperature(0.8)")
    second.fill("Mirostat2(5)")
    second.press("Enter")
    press("Compare")
    page.wait_for_function("document.querySelector('.sl-comparer progress').value > 0.3")
    expect(comparer.locator(".sl-time-left")).to_contain_text("texts: about")
    press("Stop")
    expect(comparer).to_contain_text("Unfinished")
    press("Compare")
    expect(comparer).not_to_contain_text("Unfinished", timeout=90_000)
    expect(comparer.locator(".sl-time-left")).to_be_hidden()
    expect(comparer.locator(".sl-human")).to_be_visible()
    expect(comparer.locator(".sl-sentences")).to_contain_text("greedy has lower perplexity")
    comparer.get_by_label("Chart").select_option("position")
    expect(comparer.locator(".sl-chart")).to_contain_text("Cross-entropy by position")

    press("Later prompt")
    expect(comparer.locator("h3").last).to_have_text("Prompt 2 of 12")
    press("Open chain 1")
    expect(bench.get_by_label("Chain as text")).to_have_value("Mirostat2(5.0)")
    expect(bench.locator(".sl-token")).to_have_count(12)
    expect(bench.get_by_label("Prompt", exact=True)).to_have_value(
        comparer.locator(".sl-asked").text_content()
    )


def test_the_report_needs_no_network(page, toy, tmp_path):
    result = lab.evaluate(
        toy, {"<img src=x>": "Greedy", "k": "TopK(3)"}, ["<b>", "</script>", "$x$"], max_tokens=9
    )
    result.export(tmp_path / "report.html")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator(".js-plotly-plot")).to_have_count(3)
    expect(page.locator(".sl-asked")).to_have_text(["<b>", "</script>", "$x$"])
    assert len(requests) == 1
