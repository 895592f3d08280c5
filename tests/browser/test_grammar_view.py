"""Someone whose grammar misbehaves, in JupyterLab, on the default model."""

import pytest
from playwright.sync_api import expect

from tests.support.pages import open_tab

pytestmark = pytest.mark.browser

EXAMPLE = (
    "Question: What is {0}?\nThought: I should add.\nAction: calculate[{0}]\nObservation: {1}\nFinal "
    "Answer: {1}\n\n"
)
PROMPT = EXAMPLE.format("2+3", 5) + EXAMPLE.format("4+2", 6) + "Question: What is 7+1?\n"


def run(bench):
    bench.get_by_role("button", name="Reset").click()
    expect(bench.locator(".sl-token")).to_have_count(0)
    bench.get_by_role("button", name="Run", exact=True).click()


def test_finding_out_why_the_react_grammar_never_answers(bench, page):
    open_tab(bench, "Grammar")
    bench.get_by_label("Prompt", exact=True).fill(PROMPT)
    bench.get_by_label("Chain as text").fill("Temperature(0.3)")
    bench.get_by_label("Chain as text").press("Enter")
    bench.get_by_role("combobox", name="Grammar", exact=True).select_option("react-broken")
    expect(bench.locator(".sl-marked .sl-next")).to_have_text(["T", "F"])
    run(bench)
    expect(bench.locator(".sl-status")).to_contain_text("token limit")
    expect(bench.locator(".sl-tokens")).not_to_contain_text("Final Answer")

    # The chart shows where the model fights the grammar, and a click goes there.
    chart = bench.locator("[data-chart=mask_chart]")
    expect(chart.locator(".point")).to_have_count(64)
    masses = chart.evaluate("node => node.data[0].y")
    fight = next(position for position, mass in enumerate(masses) if mass > 0.9)
    chart.scroll_into_view_if_needed()
    bar = chart.locator(".point").nth(fight).bounding_box()
    page.mouse.click(bar["x"] + bar["width"] / 2, bar["y"] + bar["height"] / 2)
    expect(bench.locator(".sl-grammar-body h4", has_text=f"Token {fight + 1}:")).to_be_visible()
    favourite = bench.locator(".sl-at-step .sl-chip").first
    expect(favourite).to_contain_text("Final")
    expect(favourite).to_contain_class("sl-removed")
    favourite.click()
    expect(bench.locator(".sl-answer")).to_contain_text(
        'refused at “F”. The grammar expects "T" (thought, line 5)'
    )
    expect(bench.locator(".sl-stacks")).to_contain_text("root › turn › thought")
    expect(bench.locator(".sl-ending")).to_contain_text("may stop")
    expect(bench.locator(".sl-railroad .sl-live")).to_contain_text("Thought: ")
    expect(bench.locator(".sl-closed li")).to_contain_text("answer closed off by token 1")
    bench.get_by_role("button", name="Why doesn't it end?").click()
    expect(bench.locator(".sl-diagnosis")).to_contain_text("closed off the rule answer")

    # The editor checks as it is typed in, a string can be tested against the draft, and the cure works.
    source, test = bench.get_by_label("Grammar source"), bench.get_by_label("Test a string")
    broken = source.input_value()
    test.fill("Thought: a\nAction: search[a]\nObservation: a\nFinal")
    expect(bench.locator(".sl-tested")).to_contain_text("rejected")
    source.fill(broken.replace("turn* | answer", "turn* anser"))
    expect(bench.locator(".sl-error[data-place=grammar]")).to_contain_text("Did you mean answer?")
    expect(bench.locator(".sl-numbers b").first).to_have_text("3")
    source.fill(broken.replace("turn* | answer", "turn* answer"))
    expect(bench.locator(".sl-tested")).to_contain_text("unfinished")
    bench.get_by_role("button", name="Apply").click()
    run(bench)
    expect(bench.locator(".sl-status")).to_contain_text("ended the text")
    expect(bench.locator(".sl-tokens")).to_contain_text("Final Answer")
    expect(bench.locator(".sl-ending")).to_contain_text("must stop")
    expect(bench.locator(".sl-token.sl-forced", has_text="Answer")).to_be_visible()


def test_a_schema_resampled_and_markup_as_text(bench):
    open_tab(bench, "Grammar")
    bench.get_by_role("combobox", name="Grammar", exact=True).select_option("custom")
    source = bench.get_by_label("Grammar source")
    source.fill('{"enum": ["<img src=x onerror=a> $x$"]}')
    bench.get_by_role("button", name="Apply").click()
    rules = bench.get_by_label("The schema's rules")
    expect(rules).to_have_value('root ::= document\ndocument ::= "\\"<img src=x onerror=a> $x$\\""\n')
    expect(bench.locator(".sl-railroad text")).to_contain_text("<img src=x")
    bench.get_by_label("Masking").select_option(index=1)
    open_tab(bench, "Table")
    expect(bench.locator(".sl-step thead")).to_contain_text("both passes")
    open_tab(bench, "Grammar")
    bench.get_by_label("Token to explain").fill('"<b')
    expect(bench.locator(".sl-answer")).to_contain_text("“b” is refused")
    assert bench.locator("img").count() == 0
