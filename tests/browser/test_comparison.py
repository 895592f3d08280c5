"""A researcher comparing chains, in JupyterLab, on the default model."""

from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect

import lab
from tests.support import pages
from tests.support.screen import serious_violations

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


def test_the_results_on_show_are_the_forms_or_are_marked(bench, page, tmp_path):
    stage = "@lab.stage\ndef few(candidates): return candidates.keep_top({})\n"
    code = "lab.Comparison(bench, {'mine': few(), 'nucleus': 'TopP(0.9)'}, max_tokens=4)"
    comparer = pages.run_cell(page, stage.format(1) + code).locator(".sl-comparer")
    outdated, second = comparer.locator(".sl-warning"), comparer.get_by_label("Chain 2", exact=True)
    kept = comparer.locator(".sl-comparison tbody tr").first.locator("td").nth(-2)

    (tmp_path / "mine.csv").write_text("id;prompt\n1;The cat\n2;A café\n", encoding="utf-8")
    with page.expect_file_chooser() as chooser:
        pages.press(comparer, "Choose a file")
    chooser.value.set_files(tmp_path / "mine.csv")
    expect(comparer.get_by_label("Prompts")).to_have_value("mine.csv")

    second.fill("TopP(1.5)")
    pages.press(comparer, "Compare")
    pages.enter(comparer.get_by_label("Name of chain 1"), "few")
    expect(comparer.get_by_role("alert")).to_contain_text("Chain 2: TopP: p must be")
    expect(second).to_have_attribute("aria-invalid", "true")
    expect(comparer.locator(".sl-findings")).to_be_hidden()
    second.fill("TopP(0.5)")
    pages.press(comparer, "Compare")
    expect(kept).to_contain_text("1.0")

    pages.run_cell(page, stage.format(7))
    expect(outdated).to_contain_text("settings have changed")
    pages.press(comparer, "Compare")
    expect(kept).to_contain_text("7.0")
    expect(outdated).to_be_empty()

    comparer.get_by_label("What to export").select_option("texts")
    comparer.get_by_label("File name").fill("ours.csv")
    with page.expect_download() as download:
        pages.press(comparer, "Export")
    assert download.value.suggested_filename == "ours.csv"
    assert pd.read_csv(download.value.path())["chain"].tolist() == ["few", "nucleus"] * 2

    pages.enter(second, "IgnoreEos() | TopP(0.5)")
    pages.enter(comparer.get_by_label("Chain 1", exact=True), "IgnoreEos() | few()")
    pages.enter(comparer.get_by_label("Tokens"), "1500")
    pages.press(comparer, "Compare")
    page.wait_for_function("document.querySelector('.sl-comparer progress').value > 0.01")
    pages.press(comparer, "Stop")
    expect(comparer.locator(".sl-stop-note")).to_contain_text("0 of 4 texts finished")
    expect(outdated).to_contain_text("from an earlier comparison")
    assert serious_violations(page) == []
    stopped_at = comparer.locator("progress").evaluate("bar => bar.value")
    pages.press(comparer, "Compare")
    expect(comparer.locator(".sl-time-left")).to_contain_text("left")
    assert comparer.locator("progress").evaluate("bar => bar.value") >= stopped_at
    pages.press(comparer, "Stop")


def test_the_report_has_charts_inside_jupyterlab(browser, server, toy):
    result = lab.evaluate(toy, lab.sweep(lab.TopK(), k=[1, 3]), ["a", "b"], max_tokens=3)
    result.export(Path(server["root_dir"], "report.html"))
    with browser.new_page() as page:  # not the fixture's: each script that JupyterLab blocks logs an error
        page.goto(f"{server['url']}lab/workspaces/report/tree/report.html?token={server['token']}")
        report = page.frame_locator(".jp-HTMLViewer iframe")
        expect(report.get_by_role("img")).to_have_count(4)
        assert report.get_by_role("img").first.bounding_box()["height"] > 100
        page.get_by_role("button", name="Trust HTML").click()
        expect(report.locator(".js-plotly-plot:visible")).to_have_count(4)
        expect(report.locator("img")).to_have_count(0)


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
