"""The keyboard and the double-click, in JupyterLab."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.pages import card, enter, open_tab, press
from tests.support.screen import each_tab, serious_violations

pytestmark = pytest.mark.browser


def test_the_keyboard_drives_the_workbench_and_never_loses_its_place(bench, page, server):
    chain, cards, add = (
        bench.get_by_label("Chain as text"),
        bench.locator(".sl-card"),
        bench.get_by_label("Add a stage"),
    )
    focused, cells = bench.locator(":focus"), page.locator(".jp-Cell").count()

    def keys(*names):
        for name in names:
            page.keyboard.press(name)

    # Arrow keys and letters only browse the menu of stages.
    add.focus()
    keys("ArrowDown", "ArrowDown", "ArrowUp", "Escape", "G", "Tab")
    expect(add).to_have_value("Add a stage…")
    add.focus()
    keys("ArrowDown", "X", "Enter")
    expect(cards).to_have_count(5)
    expect(card(bench, "Xtc")).to_be_visible()
    expect(add).to_be_focused()

    # Focus outlasts a redraw, and stays close by when its control goes.
    bench.get_by_label("Remove TopP").press("Enter")
    expect(focused).to_have_accessible_name("Remove MinP")
    bench.get_by_label("Move MinP earlier").press("Enter")
    expect(card(bench, "MinP").locator(":focus")).to_have_accessible_name("Drag MinP")
    enter(chain, "TopK( 7 )")
    expect(chain).to_have_value("TopK(7)")
    expect(chain).to_be_focused()

    # The table is one tab stop.
    open_tab(bench, "Table")
    bench.get_by_label("Scale").focus()
    keys("Tab", "Enter")
    expect(bench.locator(".sl-formula")).to_be_visible()
    expect(focused).to_have_accessible_name("Stage 1: TopK")
    keys("ArrowDown", "ArrowDown", "ArrowRight", "ArrowRight", "Enter")
    expect(bench.locator(".sl-row").nth(1)).to_contain_text("✕ LogitBias")
    expect(focused).to_have_accessible_name("Ban ␣man")
    keys("Tab")
    expect(bench.locator(".sl-inspected :focus")).to_have_count(0)
    keys("Shift+Tab")
    expect(focused).to_have_accessible_name("Ban ␣man")
    keys("ArrowUp", "ArrowLeft", "ArrowLeft", "Enter")
    expect(bench.locator(".sl-token")).to_have_text(" young")
    expect(bench.locator(".sl-row").first.locator(".sl-force")).to_be_focused()

    # The notebook gets Ctrl+S, and none of the keys that would add or delete a cell.
    notebook = Path(server["root_dir"], "workbench.ipynb")
    original = notebook.read_bytes()
    card(bench, "TopK").get_by_role("slider").focus()
    keys("a", "d", "d", "ArrowRight", "Control+s")
    expect(page.get_by_text("Saving completed")).to_be_visible()
    saved = notebook.read_text(encoding="utf-8")
    notebook.write_bytes(original)
    assert "application/vnd.jupyter.widget-view" in saved
    assert page.locator(".jp-Cell").count() == cells


def test_a_double_click_acts_once_and_axe_finds_nothing(bench, page):
    tokens = bench.locator(".sl-token")

    def double_click(control, then):
        """As slowly as a person does, so that the page has changed by the second click."""
        control.hover()
        for count in (1, 2):
            page.mouse.down(click_count=count)
            page.mouse.up(click_count=count)
            then()

    cards = bench.locator(".sl-card")
    double_click(bench.get_by_label("Remove TopK"), lambda: expect(cards).to_have_count(3))
    open_tab(bench, "Table")
    double_click(bench.locator(".sl-row .sl-force").first, lambda: expect(tokens).to_have_count(1))
    enter(bench.get_by_label("Tokens", exact=True), "2")
    run = bench.get_by_role("button", name="Run", exact=True)
    double_click(run, lambda: expect(tokens).to_have_count(3))
    # Events are handled in order, so any second action would have shown by the end of these.
    bench.get_by_role("button", name="Step", exact=True).dblclick()
    bench.get_by_label("MinP on").uncheck()
    expect(bench.get_by_label("Chain as text")).to_have_value(
        "TopP(0.95) | MinP(0.05, enabled=False) | Temperature(0.8)"
    )
    expect(tokens).to_have_count(5)

    tokens.nth(1).click()
    press(bench, "Stage 1: TopP")
    for name in each_tab(bench):
        assert serious_violations(page) == [], name
