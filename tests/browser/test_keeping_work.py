"""Work is never lost: in JupyterLab, on the default model."""

import json
import re

import pytest
from playwright.sync_api import expect

import lab
from tests.support.jupyter import serving
from tests.support.pages import card, enter, open_tab, press, run_cell

pytestmark = pytest.mark.browser
SCHEMA = '{"type": "string", "format": "colour"}'


def grow_branches(bench, count):
    enter(bench.get_by_label("Tokens", exact=True), "3")
    for number in range(1, count + 1):
        press(bench, "Reset")
        enter(bench.get_by_label("Text to force"), f" {'abcde'[number - 1]}")
        expect(bench.locator(".sl-token")).to_have_count(1)
    expect(bench.get_by_role("tab", name=f"Branches ({count})")).to_be_visible()


def choose(page, menu, item):
    page.get_by_role("menuitem", name=menu, exact=True).click()
    page.locator(".lm-Menu").get_by_text(item, exact=True).click()


def test_the_work_outlasts_a_restart_and_a_second_day(browser, model, tmp_path):
    """Its page is not the fixture's, since JupyterLab logs errors when it loses its server."""
    page = browser.new_page(viewport={"width": 1366, "height": 768})
    bench, folder = page.locator(".sl-workbench"), tmp_path / "sampling-lab-notebooks"
    notice, draft = bench.locator(".sl-connection"), 'root ::= "half'

    def expect_the_work():
        expect(notice).to_be_hidden(timeout=120_000)
        expect(bench.locator(".sl-tokens")).to_have_text(text, timeout=120_000)
        expect(bench.get_by_role("tab", name="Branches (2)")).to_be_visible()
        expect(bench.get_by_label("Chain as text")).to_have_value(re.compile(r"^Grammar.* TopK\(7\)$"))
        expect(bench.get_by_label("Grammar source")).to_have_value(draft)
        expect(bench.get_by_label("Text to force")).to_have_value(" b")
        expect(bench.locator(".sl-pinned")).to_have_count(1)
        expect(bench.locator(".sl-saving-news")).to_be_hidden()

    with serving(tmp_path) as server:
        page.goto(server["link"])
        expect(bench.locator(".sl-flow svg")).to_be_in_viewport(ratio=0.99, timeout=120_000)
        grow_branches(bench, 2)
        press(bench, "Run")
        expect(bench.locator(".sl-status")).to_contain_text("token limit")
        text = bench.locator(".sl-tokens").inner_text()
        open_tab(bench, "Vocabulary")
        bench.get_by_label("Find a token").fill("#5000")
        bench.locator(".sl-found").get_by_role("button", name="Pin").click()
        open_tab(bench, "Grammar")
        enter(bench.get_by_label("Chain as text"), "TopK(7)")
        bench.get_by_role("combobox", name="Grammar", exact=True).select_option("custom")
        bench.get_by_label("Grammar source").fill(draft)
        expect_the_work()

        choose(page, "Kernel", "Restart Kernel…")
        page.locator(".jp-Dialog").get_by_role("button", name="Confirm Kernel Restart").click()
        expect(notice).to_contain_text("has stopped or restarted")
        press(bench, "Step")
        expect(notice).to_contain_text("Your work is saved")
        press(bench, "Start again")
        expect_the_work()

        # Running the cell again, in the same kernel, hands the file on to the new workbench.
        press(bench, "Step")
        expect(bench.locator(".sl-token")).to_have_count(5)
        text = bench.locator(".sl-tokens").inner_text()
        bench.evaluate("node => (node.dataset.old = '')")
        choose(page, "Run", "Run All Cells")
        expect(page.locator("[data-old]")).to_have_count(0)
        expect_the_work()
        # So does a reload, since the notebook's file doesn't hold the widget yet.
        enter(bench.get_by_label("Seed", exact=True), "3")
        expect(bench.get_by_role("button", name="Undo")).to_have_attribute("title", re.compile("seed"))
        page.reload()
        expect_the_work()
        enter(bench.get_by_label("Seed", exact=True), "4")
        with page.expect_response(lambda response: response.url.split("?")[0].endswith("checkpoints")):
            page.keyboard.press("Control+s")
    expect(notice).to_be_visible()
    assert "widget-view" in (folder / "workbench.ipynb").read_text()

    with serving(tmp_path) as server:
        page.goto(server["link"])
        expect_the_work()
        expect(bench.get_by_label("Seed", exact=True)).to_have_value("4")
        expect(page.get_by_text("model not found")).to_have_count(0)
        assert [path.name for path in folder.glob("workbench*.json")] == ["workbench.json"]

        # A notebook from someone else is not run.
        page.goto("about:blank")
        notebook = json.loads((folder / "workbench.ipynb").read_text())
        notebook["cells"][0]["source"].insert(0, "# Someone else's\n")
        notebook["cells"][0]["outputs"] = []
        (folder / "workbench.ipynb").write_text(json.dumps(notebook))
        page.goto(server["link"])
        expect(page.get_by_text("is not trusted, so it was not run")).to_be_visible(timeout=120_000)
        expect(bench).to_have_count(0)
    page.close()


def test_undo_brings_back_whatever_a_change_took(bench, page, model, tmp_path):
    prompt, system = bench.get_by_label("Prompt", exact=True), bench.get_by_label("System message")
    chat, five = bench.get_by_label("Chat", exact=True), bench.get_by_role("tab", name="Branches (5)")
    chat.check()
    enter(system, "Be brief.")
    expect(bench.locator(".sl-prompt")).to_contain_text("Be brief.")
    grow_branches(bench, 5)
    original = prompt.input_value()

    prompt.press("End")
    prompt.press_sequentially(" x")
    prompt.blur()
    expect(bench.locator(".sl-said")).to_contain_text("Undo brings back the 5 branches")
    press(bench, "Undo")
    expect(five).to_be_visible()
    expect(prompt).to_have_value(original)
    chat.uncheck()
    expect(five).to_be_hidden()
    for keys, branches in [("Control+z", 1), ("Control+Shift+z", 0), ("Control+z", 1)]:
        page.keyboard.press(keys)
        expect(five).to_have_count(branches)
    expect(chat).to_be_checked()
    expect(system).to_have_value("Be brief.")

    # A preset keeps a ban.
    open_tab(bench, "Vocabulary")
    bench.get_by_label("Find a token").fill("#5000")
    bench.locator(".sl-found").get_by_role("button", name="Ban").click()
    press(bench, "Greedy")
    expect(card(bench, "Greedy")).to_be_visible()
    expect(bench.locator(".sl-found .sl-chip")).to_contain_text("banned")

    # A schema, one's own grammar and an edited bundled one each stay editable.
    open_tab(bench, "Grammar")
    menu, source = (
        bench.get_by_role("combobox", name="Grammar", exact=True),
        bench.get_by_label("Grammar source"),
    )
    menu.select_option("custom")
    source.fill(SCHEMA)
    press(bench, "Apply")
    expect(bench.get_by_label("The schema's rules")).to_be_visible()
    expect(bench.locator(".sl-grammar-body .sl-warning")).to_contain_text("format colour")
    menu.select_option("list")
    expect(source).not_to_have_value(SCHEMA)
    source.press("Control+End")
    source.press_sequentially("# mine")
    expect(menu).to_have_value("list, edited")
    edited = source.input_value()
    for name, text in [("custom", SCHEMA), ("list, edited", edited)]:
        menu.select_option(name)
        expect(source).to_have_value(text)

    # Step can't cancel a run that is opening.
    lab.generate(model, "A list:", lab.IgnoreEos(), max_tokens=60).save(tmp_path / "long.json")
    open_tab(bench, "Share")
    bench.locator("input[type=file]").set_input_files(tmp_path / "long.json")
    expect(bench.locator(".sl-opening")).to_contain_text("of 60 tokens")
    bench.locator("button", has_text="Step").first.dispatch_event("click")
    expect(bench.locator(".sl-said")).to_contain_text("while long.json is opening")
    expect(bench.locator(".sl-token")).to_have_count(60)
    press(bench, "Undo")
    expect(five).to_be_visible()

    # A second workbench on the same file, and one on a file that can't be read.
    first = bench.first
    second = run_cell(page, "lab.Workbench(model, autosave='workbench.json')").locator(".sl-workbench")
    expect(second.get_by_role("tab", name="Branches (5)")).to_be_visible()
    enter(second.get_by_label("Seed", exact=True), "1")
    expect(second.locator(".sl-saving-news")).to_contain_text("Its work is now kept in")
    enter(first.get_by_label("Seed", exact=True), "2")
    expect(first.locator(".sl-saving-news")).to_contain_text("so this one now saves to")
    (tmp_path / "cut.json").write_text("{")
    third = run_cell(page, f"lab.Workbench(model, autosave={str(tmp_path / 'cut.json')!r})")
    expect(third.locator(".sl-saving-news")).to_contain_text("cut-unreadable.json")
    assert (tmp_path / "cut-unreadable.json").read_text() == "{"
