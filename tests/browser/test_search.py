"""A decoder's search in JupyterLab, and in an exported page."""

import re

import pytest
from playwright.sync_api import expect

import lab
from tests.support.pages import card, enter, open_tab, press, run_cell
from tests.support.screen import PROJECTOR, assert_legible, assert_on_one_screen, serious_violations
from tests.support.searches import BOARD, DRAFT

pytestmark = pytest.mark.browser


@pytest.fixture
def page(page):
    page.set_viewport_size(PROJECTOR)
    return page


def test_beam_search_from_the_menu_round_by_round(bench, page):
    picture, count = bench.locator(".sl-rounds"), bench.locator(".sl-round")
    bench.get_by_label("Decoder").select_option("Beam")
    expect(bench.locator(".sl-search")).to_contain_text("Press Step for one round of Beam")
    bench.get_by_role("slider", name="width").fill("3")
    expect(bench.get_by_label("Chain as text")).to_have_value(re.compile(r"^Beam\(3, chain=TopK"))
    expect(bench.locator(".sl-decoder")).to_contain_text("TopK")
    for _ in range(3):
        press(bench, "Step")
    expect(count).to_have_text("Round 3 of 3")
    expect(picture).to_contain_text("Round 3: 3 kept")
    assert_on_one_screen(bench)
    assert_legible(picture.locator("text"))
    assert len({tab.bounding_box()["y"] for tab in bench.get_by_role("tab").all()}) == 1
    assert serious_violations(page) == []

    # Back by a button and by a key, and a pruned hypothesis opens by keyboard.
    press(bench, "Previous round")
    expect(count).to_have_text("Round 2 of 3")
    picture.press("Home")
    expect(picture).to_contain_text("Round 1: ")
    for key in ("ArrowUp", "Enter"):
        page.keyboard.press(key)
    expect(bench.locator(".sl-key")).to_have_text("taken by Beam")
    expect(bench.locator(".sl-token")).to_have_count(1)

    # Run takes the same search on, and Stop keeps it.
    enter(bench.get_by_label("Tokens", exact=True), "900")
    press(bench, "Run")
    expect(count).not_to_contain_text("of 3")
    press(bench, "Stop")
    expect(bench.locator(".sl-search-caution")).to_contain_text("Unfinished. Step")
    card(bench, "TopK").get_by_role("slider").fill("3")
    expect(bench.locator(".sl-search-caution")).to_contain_text("Out of date")
    press(bench, "Fresh seed")
    expect(bench.get_by_label("Seed", exact=True)).not_to_have_value("0")

    # The chart in a cell steps through the same rounds.
    cell = run_cell(page, f"lab.generate(lab.Toy({BOARD}), 'The', lab.Beam(2)).search.plot()")
    expect(cell.locator(".main-svg").first).to_contain_text("Chosen, with a score")
    cell.locator(".slider-rail-touch-rect").click(position={"x": 3, "y": 10})
    expect(cell.locator(".main-svg").first).to_contain_text("Round 1: 2 kept, 1 pruned")
    expect(cell.locator(".main-svg").first).not_to_contain_text("man")


@pytest.mark.parametrize(
    "decoder", [lab.Beam(2), lab.Smc(6, power=6), lab.Speculative(DRAFT), lab.Mbr(6)], ids=type
)
def test_an_exported_search_steps_and_opens_in_both_themes(page, tmp_path, decoder):
    run = lab.generate(lab.Toy(BOARD), "The", decoder, seed=1)
    lab.to_html(run, tmp_path / "run.html")
    page.goto((tmp_path / "run.html").as_uri())
    picture, rounds = page.locator(".sl-rounds"), len(run.search.rounds)
    for scheme, key, shown in [("dark", "End", rounds), ("light", "Home", 1)]:
        page.emulate_media(color_scheme=scheme)
        picture.press(key)
        expect(page.locator(".sl-round")).to_have_text(f"Round {shown} of {rounds}")
        assert_legible(picture.locator("text"))
        assert serious_violations(page) == []
    target = picture.locator("[data-hypothesis]").last
    number = int(target.get_attribute("data-hypothesis"))
    target.click()
    word = run.search.pieces[run.search.entries[number].token].decode().replace(" ", "␣")
    expect(page.locator("h3")).to_contain_text(f"Token {len(run.search.path(number))}: “{word}”")
    expect(page.locator(".sl-key")).to_have_text(f"taken by {type(decoder).__name__}")
    open_tab(page, "Search")
    expect(target).to_have_attribute("aria-current", "true")
