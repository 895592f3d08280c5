"""A newcomer's first minutes, in JupyterLab, on the default model."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.pages import card, chart_data, enter, open_tab, press

pytestmark = pytest.mark.browser


def test_jupyter_keeps_its_token_and_loopback_defaults(server, page):
    assert server["hostname"] in ("localhost", "127.0.0.1")
    assert page.request.get(f"{server['url']}api/contents").status == 403


def test_step_slide_mask_and_steer(bench):
    tokens, kept = bench.locator(".sl-token"), bench.locator(".sl-kept td")
    open_tab(bench, "Table")
    press(bench, "Step")
    press(bench, "Step")
    expect(tokens).to_have_count(2)

    # A slider changes the table, by keyboard and by dragging, and leaves the text alone.
    text, slider = tokens.all_inner_texts(), card(bench, "TopK").get_by_role("slider")
    expect(kept.nth(1)).to_have_text("40")
    slider.press("ArrowLeft")
    expect(kept.nth(1)).to_have_text("39")
    slider.drag_to(
        slider,
        source_position={"x": slider.bounding_box()["width"] * 0.4, "y": 8},
        target_position={"x": 12, "y": 8},
    )
    assert 0 < int(slider.input_value()) < 10
    expect(kept.nth(1)).to_have_text(slider.input_value())
    expect(card(bench, "TopK").get_by_role("spinbutton", name="k", exact=True)).to_have_value(
        slider.input_value()
    )
    expect(bench.locator(".sl-gone").last).to_contain_text(f"TopK({slider.input_value()})")
    assert tokens.all_inner_texts() == text

    # A click on a token shows its step as it was drawn, and a click on a stage charts that stage.
    tokens.first.click()
    expect(bench.locator(".sl-inspector h3")).to_contain_text("Token 1:")
    expect(kept.nth(1)).to_have_text("40")
    bench.locator("[data-stage='1']").click()
    open_tab(bench, "Before, after")
    expect(bench.locator("[data-chart=stage_chart]")).to_contain_text("Before and after TopP(0.95)")
    assert [trace["name"] for trace in chart_data(bench, "stage_chart")] == ["before", "after", "removed"]

    open_tab(bench, "Grammar")

    # The JSON grammar masks the model's favourites, says why, and the text that follows is JSON.
    bench.get_by_label("Prompt", exact=True).fill("Give a cat's name and age as a JSON object.")
    bench.get_by_label("Chat").check()
    expect(bench.locator(".sl-prompt")).to_contain_text("<|im_start|>assistant")
    bench.get_by_label("Grammar", exact=True).select_option("json")
    open_tab(bench, "Table")
    masked = bench.locator(".sl-removed", has_text="✕ Grammar(json)")
    expect(masked.nth(4)).to_be_visible()
    masked.nth(1).hover()
    expect(bench.locator(".sl-why")).to_contain_text(masked.nth(1).locator(".sl-label").inner_text())
    expect(bench.locator(".sl-why")).to_contain_text('The grammar expects "{"')
    press(bench, "Run")
    expect(bench.locator(".sl-status")).to_contain_text(re.compile("ended the text|token limit"))
    assert re.match(r'\{[↵\s]*"[^"]+": ?', "".join(tokens.all_text_contents()))

    # Mirostat's trace.
    open_tab(bench, "Grammar")
    bench.get_by_label("Grammar", exact=True).select_option("")
    bench.get_by_label("Chat").uncheck()
    open_tab(bench, "Surprise")
    enter(bench.get_by_label("Chain as text"), "IgnoreEos()")
    bench.get_by_label("Add a stage").select_option("Mirostat2")
    enter(card(bench, "Mirostat2").get_by_role("spinbutton", name="tau"), "3")
    press(bench, "Run")
    expect(bench.locator(".sl-status")).to_contain_text("reached the token limit")
    expect(bench.locator("[data-chart=surprise_chart] .scatterlayer .point")).to_have_count(128)
    lines = {trace["name"]: trace["y"] for trace in chart_data(bench, "surprise_chart")}
    assert list(lines) == ["surprise", "mean", "sampled mean", "tau", "mu", "sampled surprise", "tokens kept"]
    assert (set(lines["tau"]), lines["mu"][0]) == ({3}, 6)
    assert lines["mu"][-1] == pytest.approx(6 - 0.1 * 63 * (lines["sampled mean"][-2] - 3), abs=0.01)
    point = bench.locator("[data-chart=surprise_chart] .scatterlayer .point").nth(20)
    point.hover(force=True)
    expect(bench.locator("[data-chart=surprise_chart] .hoverlayer")).to_contain_text("tau")
    point.click(force=True)
    expect(bench.locator(".sl-inspector h3")).to_contain_text("Token 21:")
    expect(kept.last).to_have_text(f"{lines['tokens kept'][20]:,}")


def test_editing_the_chain_and_stopping(bench):
    chain, stop = bench.get_by_label("Chain as text"), bench.get_by_role("button", name="Stop")
    press(bench, "Remove MinP")
    expect(card(bench, "MinP")).to_have_count(0)
    press(bench, "Move Temperature earlier")
    expect(chain).to_have_value("TopK(40) | Temperature(0.8) | TopP(0.95)")
    bench.get_by_label("TopK on").uncheck()
    expect(bench.locator(".sl-kept td").nth(1)).to_have_text("49,152")
    bench.get_by_label("Add a stage").select_option("IgnoreEos")

    enter(bench.get_by_label("Tokens", exact=True), "4000")
    press(bench, "Run")
    expect(bench.locator(".sl-token").nth(5)).to_be_attached()
    enter(card(bench, "TopP").get_by_role("spinbutton", name="p", exact=True), "0.123")
    expect(chain).to_have_value(re.compile(r"TopP\(0.123\)"))
    stop.click()
    expect(stop).to_be_disabled()
    expect(bench.locator(".sl-status")).not_to_contain_text("limit")
    press(bench, "Reset")
    expect(bench.locator(".sl-token")).to_have_count(0)
    assert bench.evaluate(
        "node => [node, ...node.querySelectorAll('.sl-scroll')].every(n => n.scrollWidth <= n.clientWidth)"
    )


def test_mistakes_are_shown_in_the_widget_and_the_text_is_kept(bench):
    def error(place):
        return bench.locator(f".sl-error[data-place={place}]")

    prompt, tokens = bench.get_by_label("Prompt", exact=True), bench.locator(".sl-token")
    hostile = "<img src=x onerror=alert(1)> $x$ </script>"
    prompt.fill(hostile)
    press(bench, "Step")
    expect(tokens).to_have_count(1)
    expect(bench.locator(".sl-prompt")).to_have_text(hostile)

    for text, message in [("", "The prompt is empty"), ("word " * 5000, "the context holds 4,096")]:
        prompt.fill(text)
        press(bench, "Step")
        expect(error("prompt")).to_contain_text(message)
    prompt.fill(hostile)
    enter(card(bench, "TopP").get_by_role("spinbutton", name="p", exact=True), "1.5")
    expect(error("chain")).to_have_text("TopP: p must be a number from 0 to 1; got 1.5.")
    expect(error("prompt")).to_be_hidden()
    card(bench, "MinP").get_by_role("slider").press("ArrowRight")
    expect(card(bench, "TopP").get_by_role("spinbutton", name="p", exact=True)).to_have_value("0.95")

    open_tab(bench, "Grammar")
    bench.get_by_label("Grammar", exact=True).select_option("custom")
    source = bench.get_by_label("Grammar source")
    expect(card(bench, "Grammar")).to_be_visible()
    source.fill("root ::= my_rule")
    press(bench, "Apply")
    expect(error("grammar")).to_contain_text("Write my-rule")
    expect(source).to_have_value("root ::= my_rule")
    source.fill('root ::= "ψ"')
    press(bench, "Apply")
    press(bench, "Move Grammar later")
    expect(error("view")).to_contain_text("Put Grammar before TopK(40)")

    expect(tokens).to_have_count(1)
    press(bench, "Move Grammar earlier")
    press(bench, "Run")
    expect(bench.locator(".sl-tokens")).to_contain_text("ψ<|")


def test_banning_and_boosting_by_a_click(bench):
    chain, favourite = bench.get_by_label("Chain as text"), bench.locator(".sl-row").first
    open_tab(bench, "Table")
    label = favourite.locator(".sl-label").inner_text()
    favourite.get_by_label("Ban").click()
    expect(favourite).to_contain_text("✕ LogitBias")
    open_tab(bench, "Vocabulary")
    bench.get_by_label("Find a token").fill("dragon")
    for _ in range(6):
        bench.locator(".sl-found").get_by_label("Boost ␣dragon", exact=True).click()
    expect(chain).to_have_value(
        re.compile(rf"LogitBias\(\{{'{label.replace('␣', ' ')}': -inf, ' dragon': 12.0")
    )
    press(bench, "Step")
    expect(bench.locator(".sl-token")).to_have_text(" dragon")
    bench.get_by_label("Split the prompt").check()
    expect(bench.locator(".sl-chips").last.locator(".sl-label").first).to_have_text("Once")
    press(bench, "Ollama")
    expect(chain).to_have_value(
        re.compile(r"^LogitBias\(.+\) \| TopK\(40\) \| TopP\(0.9\) \| Temperature\(0.8\)$")
    )


def test_a_stage_written_in_a_cell(bench, page):
    def declare(extra):
        cell = page.locator(".jp-CodeCell .cm-content").last
        cell.fill(
            f"@lab.stage\ndef few(candidates, count: int = 3): return candidates.keep_top(count + {extra})"
        )
        cell.press("Control+Enter")

    page.get_by_text("Click to add a cell.").click()
    declare(0)
    enter(bench.get_by_label("Chain as text"), "TopK(40)")
    bench.get_by_label("Add a stage").select_option("few")
    card(bench, "few").get_by_role("slider").press("ArrowRight")
    expect(bench.locator(".sl-kept td").last).to_have_text("4")
    declare(10)
    expect(bench.locator(".sl-kept td").last).to_have_text("14")
