"""A lesson on a projector, in JupyterLab, on the default model."""

import re

import pytest
from playwright.sync_api import expect

import lab
from tests.support.pages import card, chart_data, choose_theme, enter, open_tab, press, run_cell

pytestmark = pytest.mark.browser

STEP_TABS = ["Flow", "Table", "Decision", "Before, after", "Whole tail", "Many draws"]
TEXT_TABS = ["Surprise", "Branches", "A against B", "Replay", "Grammar", "Vocabulary", "Share"]
AWKWARD = " 咖啡 🙂\t<img src=x onerror=alert(1)> $x$ </script>\n"


def run(bench, count):
    enter(bench.get_by_label("Tokens", exact=True), str(count))
    press(bench, "Run")
    expect(bench.locator(".sl-status")).to_contain_text("token limit")


def test_each_sampler_in_its_own_terms(bench):
    chart, formula = bench.locator("[data-chart=stage_chart]"), bench.locator(".sl-formula")
    bench.get_by_label("Prompt", exact=True).fill("I like tea. We all like cake. They all like")
    open_tab(bench, "Decision")
    for chain, drawn, worked in [
        ("TopP(0.9)", "cumulative mass", "≥ 90%"),
        ("MinP(0.1)", "ratio to the favourite", "keep p ≥ 0.1 ×"),
        ("Typical(0.9)", "bits from the entropy", "|surprise −"),
        ("TailFree(0.9)", "cumulative curvature", "> 90%"),
        ("Mirostat1(3)", "Zipf fit", "2^6.00"),
        ("Penalties(1.3)", "Before and after", "/ 1.3"),
        ("Dry(1)", "Before and after", "“␣cake” loses"),
    ]:
        enter(bench.get_by_label("Chain as text"), chain)
        expect(bench.locator(".sl-card")).to_have_count(1)
        card(bench, chain.partition("(")[0]).locator(".sl-title").click()
        expect(formula).to_contain_text(worked)
        expect(chart).to_contain_text(drawn)
        expect(chart.locator(".layer-below .shapelayer path").first).to_be_attached(
            attached=drawn != "Before and after"
        )
    expect(bench.locator(".sl-penalised")).to_have_text(" cake")

    press(bench, "Raw")
    open_tab(bench, "Vocabulary")
    bench.get_by_label("Find a token").fill("zebra")
    bench.locator(".sl-found").get_by_label("Pin ␣zebra", exact=True).click()
    expect(bench.locator(".sl-pinned td").last).to_contain_text(re.compile(r"%rank [\d,]{3,}"))
    open_tab(bench, "Table")
    bench.get_by_label("Scale").select_option("log-probability")
    expect(bench.locator(".sl-pinned td").last).to_contain_text(re.compile(r"^-\d+\.\d\d"))
    open_tab(bench, "Whole tail")
    expect(chart).to_contain_text("␣zebra")
    assert chart_data(bench, "stage_chart")[0]["x"][-1] == 49_152

    open_tab(bench, "Many draws")
    for total in ("1,000", "2,000"):
        press(bench, "Draw 1,000 times")
        expect(bench.locator(".sl-drawn-so-far")).to_contain_text(re.compile(rf"^{total} draws, off by \d\."))


def test_branches_a_against_b_and_replay(bench):
    tokens, text = bench.locator(".sl-tokens .sl-token"), bench.locator(".sl-tokens")
    open_tab(bench, "Table")
    press(bench, "Greedy")
    run(bench, 8)
    first = text.text_content()
    tokens.nth(2).click()
    expect(bench.locator(".sl-inspector h3")).to_contain_text("Token 3:")
    bench.locator(".sl-row .sl-force").nth(3).click()
    expect(tokens).to_have_count(3)
    expect(tokens.last).to_contain_class("sl-forbidden")
    enter(bench.get_by_label("Text to force"), " and a frog")
    expect(text).to_contain_text("and a frog")
    open_tab(bench, "Branches (2)")
    bench.locator(".sl-branches [aria-current=false]").click()
    expect(text).to_have_text(first)
    bench.get_by_label("Text so far").press("ArrowDown")
    expect(text).to_contain_text("and a frog")

    open_tab(bench, "Table")
    tokens.first.click()
    expect(bench.locator(".sl-inspector h3")).to_contain_text("Token 1:")
    press(bench, "Nucleus")
    expect(bench.get_by_role("button", name="Preview")).to_have_attribute("aria-pressed", "true")
    press(bench, "As drawn")
    expect(bench.locator(".sl-step thead")).to_contain_text("Greedy")

    open_tab(bench, "A against B")
    bench.get_by_label("Chain B").fill("Temperature(5)")
    press(bench, "Run both")
    expect(bench.locator(".sl-divergence")).to_contain_text("They part at token")
    expect(bench.locator(".sl-ab-comparison .sl-token")).to_have_count(16)
    expect(bench.locator(".sl-first-difference")).to_have_count(2)
    bench.locator(".sl-first-difference").last.click()
    expect(text).to_have_text(bench.locator(".sl-side .sl-text").last.text_content())

    open_tab(bench, "Replay")
    bench.get_by_label("Text to replay").fill(AWKWARD)
    press(bench, "Replay")
    expect(text).to_contain_text("<img src=x onerror=alert(1)> $x$ </script>↵")
    for shown in ("咖啡 🙂", "⇥"):
        expect(text).to_contain_text(shown)
    expect(bench.locator(".sl-replay p")).to_contain_text("TopP(0.9) would have forbidden")


def test_keeping_and_sharing(bench, page, tmp_path):
    text = bench.locator(".sl-tokens")
    run(bench, 4)
    bench.locator(".sl-token").nth(1).click()
    enter(bench.get_by_label("Text to force"), " </script>")
    expect(text).to_contain_text("</script>")
    shown = text.text_content()
    open_tab(bench, "Share")
    for name, button in [("run.json", "Save the run"), ("run.html", "Export a page")]:
        with page.expect_download() as download:
            press(bench, button)
        download.value.save_as(tmp_path / name)
    assert len(lab.Run.load(tmp_path / "run.json").branches) == 2

    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    press(bench, "Copy as Python")
    expect(bench.locator(".sl-share")).to_contain_text("Copied")
    code = page.evaluate("navigator.clipboard.readText()")
    bench.get_by_label("Prompt", exact=True).fill("Another")
    press(bench, "Step")
    expect(bench.locator(".sl-token")).to_have_count(1)
    bench.locator("[type=file]").set_input_files(tmp_path / "run.json")
    expect(text).to_have_text(shown)
    expect(bench.locator(".sl-status")).to_contain_text("recomputed")
    expect(run_cell(page, code).locator(".sl-tokens")).to_have_text(shown)

    requests = []
    page.goto("about:blank")
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "run.html").as_uri())
    expect(page.locator(".sl-tokens")).to_have_text(shown)
    open_tab(page, "Branches")
    page.locator(".sl-branches [aria-current=false]").click()
    page.locator(".sl-token").nth(3).click()
    open_tab(page, "Flow")
    press(page, "Stage 2: TopP")
    open_tab(page, "Decision")
    expect(page.locator("h3")).to_contain_text("Token 4:")
    expect(page.locator("[data-chart=stage_chart]")).to_contain_text("cumulative mass")
    assert len(requests) == 1


def test_the_page_of_a_run_loaded_without_its_model(page, toy, tmp_path):
    lab.generate(toy, "<b>", lab.TopK(3), max_tokens=5).save(tmp_path / "run.json")
    lab.to_html(lab.Run.load(tmp_path / "run.json"), tmp_path / "run.html")
    page.goto((tmp_path / "run.html").as_uri())
    press(page, "Stage 1: TopK")
    expect(page.locator(".sl-working")).to_contain_text("TopK(3) keeps 3")
    expect(page.locator("main")).not_to_contain_text("false")


def test_reordering_help_fit_and_themes(bench, page):
    page.set_viewport_size({"width": 1366, "height": 768})
    chain = bench.get_by_label("Chain as text")
    bench.get_by_label("Drag Temperature").drag_to(card(bench, "TopK"))
    expect(chain).to_have_value("Temperature(0.8) | TopK(40) | TopP(0.95) | MinP(0.05)")
    bench.get_by_label("Drag Temperature").press("ArrowDown")
    expect(chain).to_have_value("TopK(40) | Temperature(0.8) | TopP(0.95) | MinP(0.05)")
    expect(bench.get_by_label("Drag Temperature")).to_be_focused()

    open_tab(bench, "Grammar")
    bench.get_by_label("Grammar", exact=True).select_option("json")
    press(bench, "Step")
    for tab in STEP_TABS + TEXT_TABS:
        open_tab(bench, tab)
        assert bench.evaluate("node => node.scrollWidth <= node.clientWidth"), tab
    unexplained = "nodes => nodes.filter(node => !node.closest('[title]')).map(node => node.outerHTML)"
    assert bench.locator("button, input, select, textarea").evaluate_all(unexplained) == []

    open_tab(bench, "Surprise")
    title = bench.locator("[data-chart=surprise_chart] .gtitle")
    for theme, ink in [("Dark", "255, 255, 255"), ("Light", "0, 0, 0")]:
        choose_theme(page, theme)
        expect(bench).to_have_css("color", re.compile(ink))
        expect(title).to_have_css("fill", re.compile(ink))


def test_rough_use_leaves_the_lab_working(bench, page):
    second = run_cell(page, "lab.Workbench(model, 'The capital of France', max_tokens=12)").locator(
        ".sl-workbench"
    )
    bench = bench.first
    tokens = bench.locator(".sl-token")
    bench.get_by_label("Add a stage").select_option("IgnoreEos")
    expect(card(bench, "IgnoreEos")).to_be_visible()  # a new stage rebuilds every card
    enter(bench.get_by_label("Tokens", exact=True), "4000")
    press(bench, "Run")
    expect(tokens.first).to_be_attached()
    slider = card(bench, "TopK").get_by_role("slider")
    slider.hover()
    page.mouse.down()
    box = slider.bounding_box()
    page.mouse.move(box["x"] + box["width"] - 2, box["y"] + 8, steps=40)
    page.mouse.up()
    expect(bench.get_by_label("Chain as text")).to_have_value(re.compile(r"^TopK\(100\)"))
    press(second, "Run")
    expect(second.locator(".sl-token")).to_have_count(12)
    press(bench, "Stop")
    expect(bench.get_by_role("button", name="Stop")).to_be_disabled()
    count = tokens.count()

    cell = run_cell(page, "print('go'); lab.generate(model, 'A', lab.IgnoreEos(), max_tokens=4000)")
    expect(cell.locator(".jp-OutputArea")).to_contain_text("go")
    page.locator("[data-command='notebook:interrupt-kernel']").click()
    expect(cell.locator(".jp-OutputArea")).to_contain_text("KeyboardInterrupt")
    press(bench, "Step")
    expect(tokens).to_have_count(count + 1)
