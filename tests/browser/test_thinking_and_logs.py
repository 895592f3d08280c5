"""Reasoning and a server's log, in JupyterLab on the default model."""

import json

import pytest
from playwright.sync_api import expect

from tests.support.logs import LOGS
from tests.support.pages import enter, open_tab, press
from tests.support.screen import PROJECTOR, serious_violations

pytestmark = pytest.mark.browser


def test_reasoning_is_shown_apart_and_a_log_is_replayed(bench, page):
    page.set_viewport_size(PROJECTOR)
    enter(bench.get_by_label("Chain as text"), "ThinkingBudget(12) | Greedy()")
    bench.get_by_label("Prompt", exact=True).fill("Is ice cold?\n<think>\nLet me")
    press(bench, "Run")
    tagged = bench.locator(".sl-tokens [data-part]")
    expect(tagged).to_have_count(2)
    assert [one.get_attribute("data-part") for one in tagged.all()] == ["reasoning", "answer"]
    expect(bench.get_by_role("button", name="Stop")).to_be_disabled()
    assert serious_violations(page) == []

    open_tab(bench, "Replay")
    bench.get_by_text("Or a log from").click()
    bench.get_by_label("Logged request").fill(json.dumps(LOGS["schema"]["request"]))
    bench.get_by_label("Logged response").fill(LOGS["schema"]["response"])
    press(bench, "Replay the log")
    expect(bench.locator(".sl-findings")).to_contain_text("They match")
    expect(bench.locator(".sl-replay .sl-chip").first).to_contain_text("our grammar")
    expect(bench.locator(".sl-tokens")).to_contain_text("Paris")
    assert serious_violations(page) == []
