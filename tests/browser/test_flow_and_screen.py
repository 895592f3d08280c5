"""The flow, on one screen: in JupyterLab, on a projector and in an exported page."""

import re

import pytest
from playwright.sync_api import expect

import lab
from tests.support.jupyter import presenting
from tests.support.pages import card, enter, open_tab, press
from tests.support.screen import (
    FLOW_LABELS,
    PROJECTOR,
    assert_legible,
    assert_on_one_screen,
    each_tab,
    serious_violations,
)

pytestmark = pytest.mark.browser

BARS = "nodes => nodes.map(node => [...node.querySelectorAll('rect')].map(bar => bar.height.baseVal.value))"
CELLS = "rows => rows.map(row => [...row.querySelectorAll('.sl-prob')].map(cell => parseFloat(cell.title)))"


@pytest.fixture
def page(page):
    page.set_viewport_size(PROJECTOR)
    return page


def assert_widths_are_the_tables(widget):
    bars = widget.locator(".sl-ribbon").evaluate_all(BARS)
    probs = widget.locator(".sl-step tbody tr").evaluate_all(CELLS)
    whole = sum(ribbon[0] for ribbon in bars)
    for ribbon, row in zip(bars, probs, strict=True):  # the table's Final column repeats the last stage
        assert [height / whole for height in ribbon] == pytest.approx(row[: len(ribbon)], abs=1e-5)
        assert len(row) - len(ribbon) in (0, 1)


def test_jupyterlab_opens_on_the_flow_and_fits_one_screen(bench, page):
    labels, caption = bench.locator(FLOW_LABELS), bench.locator(".sl-flow-caption")
    assert_on_one_screen(bench)
    assert_widths_are_the_tables(bench)
    assert_legible(labels)

    # It moves with a slider, and marks the token that is then drawn.
    card(bench, "TopK").get_by_role("slider").fill("3")
    expect(bench.locator(".sl-flow-foot").nth(1)).to_contain_text("3 left")
    expect(bench.locator(".sl-fall")).to_have_count(8)
    assert_widths_are_the_tables(bench)
    marked = bench.locator(".sl-last.sl-drawn .sl-label").inner_text()
    press(bench, "Step")
    expect(bench.locator(".sl-token")).to_have_text(marked.replace("␣", " "))

    # A click on a ribbon tells its token's story, and one on a stage shows its formula beside its code.
    bench.locator(".sl-token").click()
    expect(bench.locator(".sl-key")).to_have_text("drawn")
    bench.locator(".sl-ribbon rect").first.click()
    expect(caption).to_contain_text(re.compile(r"^“␣young”: [\d.]+% under the raw model"))
    press(bench, "Ribbon ␣great")
    expect(caption).to_contain_text("TopK(3) removes “␣great”")
    press(caption, "Pin ␣great")
    expect(bench.get_by_role("button", name="Ribbon ␣great")).to_contain_text("⚑")
    press(bench, "Stage 1: TopK")
    formula, code = bench.locator(".sl-formula"), bench.locator(".sl-definition")
    expect(code).to_contain_text("def top_k(")
    assert formula.bounding_box()["x"] + formula.bounding_box()["width"] < code.bounding_box()["x"]
    expect(card(bench, "TopK")).to_contain_class("sl-card-chosen")
    assert_legible(labels)

    # Branches are a tree, and a character that spans tokens reads as itself.
    press(caption, "Force ␣great")
    enter(bench.get_by_label("Text to force"), "☕ and 日本語")
    expect(bench.locator(".sl-tokens")).to_have_text(" great☕ and 日本語", use_inner_text=True)
    bench.locator(".sl-token").nth(1).click()
    enter(bench.get_by_label("Text to force"), " king")
    open_tab(bench, "Branches (3)")
    twigs = bench.locator(".sl-branches li", has_text="great").last.locator("li button")
    expect(twigs).to_contain_text(["☕ and 日本語", "king"])
    first, second = (twig.bounding_box() for twig in twigs.all())
    assert (first["x"], first["y"] + first["height"] < second["y"]) == (second["x"], True)

    # Each thing is said once, and in words.
    enter(bench.get_by_label("Chain as text"), "Grammar(file='json') | TopP(0.9)")
    card(bench, "Grammar").locator(".sl-title").click()
    expect(bench.locator(".sl-figures")).to_contain_text("Whether the text so far is complete: no.")
    for name in each_tab(bench):
        assert_on_one_screen(bench)
        assert bench.inner_text().count("Grammar(json) keeps") <= 1, name
        assert not re.search("may_stop|masked_mass", bench.inner_text()), name


def test_a_dark_projector_shows_every_view_and_axe_finds_nothing(page, model, tmp_path):
    chain = "Grammar('root ::= [a-z ]+') | TopK(5) | Temperature(2, enabled=False)"
    with presenting(tmp_path, "--theme=dark", "--chain", chain) as link:
        page.goto(link)
        bench = page.locator(".sl-workbench")
        expect(bench.locator(".sl-flow svg")).to_be_visible(timeout=120_000)
        enter(bench.get_by_label("Text to force"), " zebra and")
        bench.locator(".sl-token").first.click()
        press(bench, "Stage 2: TopK")
        expect(bench.locator(".sl-flow-caption")).to_contain_text("TopK(5) removes “␣ze")
        assert_legible(bench.locator(FLOW_LABELS))
        for name in each_tab(bench):
            assert_on_one_screen(bench)
            assert serious_violations(page) == [], name
        assert page.evaluate("document.documentElement.scrollHeight <= innerHeight")
        page.goto("about:blank")


def test_the_exported_page_by_keyboard_in_both_themes_at_any_width(page, toy, tmp_path):
    chain = lab.TopK(9) | lab.MinP(0.05) | lab.DynamicTemperature(1) | lab.Temperature(0.8) | lab.IgnoreEos()
    run = lab.generate(toy, "a", chain, max_tokens=3).rewind(1).force("</script>")
    lab.to_html(run, tmp_path / "run.html")
    page.goto((tmp_path / "run.html").as_uri())
    expect(page.locator(".sl-ribbon.sl-drawn")).to_have_count(1)
    assert_widths_are_the_tables(page)

    def keys(*names):
        for name in names:
            page.keyboard.press(name)

    keys("Tab", "ArrowRight")
    expect(page.locator("h3")).to_contain_text("Token 2: “</script>”")
    keys("ArrowDown")
    expect(page.locator(".sl-token")).to_have_count(3)
    keys("Tab", "Tab", "Enter")
    expect(page.get_by_role("button", name="Stage 1: TopK")).to_be_focused()
    expect(page.locator(".sl-definition")).to_contain_text("def top_k(")
    keys("End", "Enter")
    expect(page.locator(".sl-flow-caption")).to_contain_text("others: ")
    keys("Shift+Tab", "ArrowRight", "Enter", "Tab", "End")
    expect(page.locator(".sl-row th").last).to_be_focused()
    expect(page.locator(".sl-why")).to_have_text(page.locator(".sl-row").last.get_attribute("data-why"))

    for width in (1100, 1270, 1366):
        page.set_viewport_size({"width": width, "height": 768})
        assert_legible(page.locator(".sl-step thead th"))
    open_tab(page, "Surprise")
    for scheme, ink in [("dark", "230, 230, 230"), ("light", "33, 33, 33")]:
        page.emulate_media(color_scheme=scheme)
        expect(page.locator("[data-chart=surprise_chart] .gtitle")).to_have_css("fill", f"rgb({ink})")
        for name in each_tab(page):
            assert serious_violations(page) == [], (scheme, name)
        open_tab(page, "Surprise")
