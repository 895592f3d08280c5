"""What is shown is true: in JupyterLab, on the default model."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.pages import card, enter, open_tab, press, run_cell

pytestmark = pytest.mark.browser


def run(bench, tokens):
    press(bench, "Run")
    expect(bench.locator(".sl-tokens .sl-token")).to_have_count(tokens)
    expect(bench.get_by_role("button", name="Stop")).to_be_disabled()


def set_chain(bench, text):
    enter(bench.get_by_label("Chain as text"), text)
    expect(bench.locator(".sl-card")).to_have_count(text.count("|") + 1)


def check_branches_and_stages(bench):
    tokens = bench.locator(".sl-tokens")
    run(bench, 4)
    first = tokens.inner_text()
    bench.locator(".sl-tokens .sl-token").nth(1).click()
    enter(bench.get_by_label("Text to force"), " zebra")
    expect(tokens).to_contain_text("zebra")
    enter(bench.get_by_label("Seed", exact=True), "5")
    open_tab(bench, "Branches")
    bench.locator(".sl-branches button[aria-current=false]").click()
    run(bench, 8)
    assert tokens.inner_text().startswith(first)

    press(bench, "Move TopP earlier")
    expect(bench.locator(".sl-card").first).to_have_attribute("data-name", "TopP")
    open_tab(bench, "Decision")
    bench.locator(".sl-tokens .sl-token").nth(2).click()
    card(bench, "TopP").locator(".sl-title").click()
    expect(bench.locator("[data-chart=stage_chart]")).to_contain_text("TopP")
    press(bench, "As drawn")
    expect(bench.get_by_role("button", name="As drawn")).to_have_attribute("aria-pressed", "true")
    expect(bench.locator("[data-chart=stage_chart]")).to_contain_text("TopP")
    press(bench, "Reset")


def check_a_ban_that_has_moved(bench):
    open_tab(bench, "Vocabulary")
    bench.get_by_label("Find a token").fill("#5000")
    chip = bench.locator(".sl-found .sl-chip")
    chip.get_by_role("button", name="Ban").click()
    press(bench, "Move TopP earlier")
    expect(bench.locator(".sl-card").nth(1)).to_have_attribute("data-name", "LogitBias")
    expect(chip).to_contain_text("banned")
    chip.get_by_role("button", name="Ban").click()
    expect(card(bench, "LogitBias")).to_have_count(0)


def check_a_against_b(bench):
    open_tab(bench, "A against B")
    enter(bench.get_by_label("Chain B"), "Temperature(5)")
    press(bench, "Run both")
    verdict = bench.locator(".sl-divergence p")
    expect(bench.locator(".sl-side").last).to_contain_text("token limit")
    a, b = re.search("A has (“.*?”) and B has (“.*?”)", verdict.inner_text()).groups()
    press(bench, "Swap")
    expect(verdict).to_contain_text(f"A has {b} and B has {a}")
    press(bench, "Greedy")
    expect(bench.locator(".sl-ab-comparison .sl-caution")).to_contain_text("Out of date")
    expect(verdict).to_be_hidden()


def check_replay_and_the_grammar(bench):
    open_tab(bench, "Replay")
    report, text = bench.locator(".sl-replay"), bench.get_by_label("Text to replay")
    text.fill(" purple tax eats")
    press(bench, "Replay")
    expect(report.locator(".sl-removed")).to_have_count(3)
    report.locator(".sl-removed").nth(1).click()
    expect(report.locator(".sl-answer")).to_contain_text("removes “␣tax”")
    open_tab(bench, "Table")
    expect(bench.locator(".sl-inspected .sl-why")).to_contain_text("removes “␣tax”")

    press(bench, "Reset")
    open_tab(bench, "Grammar")
    bench.get_by_role("combobox", name="Grammar", exact=True).select_option("custom")
    open_tab(bench, "Replay")
    text.fill(" maybe so")
    press(bench, "Replay")
    expect(report.locator(".sl-chip")).to_have_text([re.compile("␣maybe✕ refused")])
    expect(report).not_to_contain_text("every one")

    open_tab(bench, "Grammar")
    bench.get_by_label("Grammar source").fill('root ::= " perhaps"')
    press(bench, "Run")
    expect(bench.locator(".sl-said")).to_contain_text("are not applied")
    expect(bench.locator(".sl-grammar .sl-caution")).to_contain_text("Not applied")
    expect(bench.locator(".sl-status")).to_contain_text("ended the text")
    press(bench, "Show those in force")
    expect(bench.get_by_label("Grammar source")).to_have_value('root ::= " yes" | " no"\n')
    press(bench, "Run")
    expect(bench.locator(".sl-said")).to_contain_text("The text has ended")
    press(bench, "Reset")


def check_mirostat(bench):
    set_chain(bench, "IgnoreEos() | TopK(5)")
    run(bench, 4)
    set_chain(bench, "IgnoreEos() | TopK(5) | Mirostat2(5)")
    enter(bench.get_by_label("Tokens", exact=True), "12")
    open_tab(bench, "Surprise")
    run(bench, 16)
    expect(bench.locator(".sl-chain")).to_contain_text("tau is out of reach")
    expect(bench.locator(".sl-chain")).to_contain_text("leave at most 5 tokens")
    chart = bench.locator("[data-chart=surprise_chart]")
    expect(chart).to_contain_text("sampled mean")
    means = chart.evaluate("node => node.data.find(({ name }) => name === 'sampled mean').y")
    assert (means[:4], means[4] is None) == ([None] * 4, False)


def test_each_panel_follows_the_present_state(bench):
    """One page serves for all, since a kernel and a model take longer to start than any of these."""
    enter(bench.get_by_label("Tokens", exact=True), "4")
    check_branches_and_stages(bench)
    check_a_ban_that_has_moved(bench)
    check_a_against_b(bench)
    check_replay_and_the_grammar(bench)
    check_mirostat(bench)


FULL = """run = lab.Run(model, "a")
for run.seed in range(200):
    run.rewind(0).step()
bench.run = run.rewind(0)
bench.show(pinned=range(100, 112), tab="vocabulary")"""


def test_limits_and_failures_are_said_and_a_copy_opens_on_the_same_tab(bench, page):
    said = bench.locator(".sl-said")
    run_cell(page, FULL)
    bench.get_by_label("Find a token").fill("#5000")
    bench.locator(".sl-found").get_by_role("button", name="Pin").click()
    expect(said).to_contain_text("Up to 12 tokens can be pinned")
    enter(bench.get_by_label("Text to force"), " zebra")
    expect(said).to_contain_text("200 branches, so the oldest was dropped")

    cell = run_cell(page, "bench._session.tabs['draws'].handle = lambda event: 1 / 0; print('broken')")
    expect(cell.locator(".jp-OutputArea-output")).to_have_text("broken")
    press(bench, "Step")
    expect(bench.locator("[data-place=unexpected]")).to_contain_text("ZeroDivisionError")
    cell = run_cell(page, "del bench._session.tabs['draws'].handle; print('mended')")
    expect(cell.locator(".jp-OutputArea-output")).to_have_text("mended")

    open_tab(bench, "Whole tail")
    expect(bench.locator("[data-chart=stage_chart] .main-svg").first).to_be_visible()
    open_tab(bench, "Share")
    expect(bench.get_by_label("As Python")).to_have_value(re.compile("tab='tail'"))
    copy = run_cell(page, bench.get_by_label("As Python").input_value()).locator(".sl-workbench")
    expect(copy.get_by_role("tab", selected=True)).to_have_text("Whole tail", timeout=120_000)
    expect(copy.locator("[data-chart=stage_chart] .main-svg").first).to_be_visible()
