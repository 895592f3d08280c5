"""What a developer relies on: modules with their own scope, a new tab, and a widget with no thread."""

import pytest
from playwright.sync_api import expect

from lab.widgets.bundler import bundle
from tests.support.pages import chart_data, open_tab, press, run_cell

pytestmark = pytest.mark.browser

MODULES = {
    "counter.js": "const state = { count: 0 };\nexport const next = () => ++state.count;",
    "a.js": """import { next } from "./counter.js";
const state = "a";
export function describe() { return state + next(); }""",
    "b.js": """import { next } from "./counter.js";
const state = "b";
export function describe() { return state + next(); }""",
    "entry.js": """import { describe } from "./a.js";
import {
  describe as describeB,
} from "./b.js";
export function main() { document.body.textContent = [describe(), describeB(), typeof state].join(" "); }""",
}

# One tab that is only a chart, and one with its own script and event.
NEW_TABS = """from pathlib import Path
from lab.widgets.workbench.tabs import TABS, Tab

class Kept(Tab):
    name, label, help = "kept", "Kept", "Tokens kept"
    def chart(self, shown):
        return {"data": [{"y": [step.kept for step in self.session.run.steps]}], "layout": {}}

class Clicks(Tab):
    name, label, help, group, script = "clicks", "Clicks", "Counts clicks", "step", Path(SCRIPT)
    count = 0
    def handle(self, event):
        self.count += event["action"] == "click"
    def content(self, shown):
        return f"{self.count} clicks"

TABS += [Kept, Clicks]
lab.Workbench(model, chain=lab.TopK(3), max_tokens=2)"""
CLICKS_SCRIPT = """export function panel(link, tab) {
  const node = document.createElement("button");
  node.onclick = () => link.send({ action: "click" });
  tab.content.watch((text) => (node.textContent = text));
  return node;
}"""

NO_THREAD = """import threading
from lab.widgets import scheduler
scheduler.DEFAULT = scheduler.PageScheduler
threads = set()

@lab.stage
def noting(candidates):
    threads.add(threading.current_thread())
    return candidates

driven = lab.Workbench(model, chain=lab.IgnoreEos() | noting(), max_tokens=6)
driven"""


def test_two_modules_may_use_the_same_top_level_name(page, tmp_path):
    for name, source in MODULES.items():
        (tmp_path / name).write_text(source)
    page.add_script_tag(content=bundle(tmp_path / "entry.js"), type="module")
    expect(page.locator("body")).to_have_text("a1 b2 undefined")


def test_a_tab_that_is_listed_in_one_place_works(bench, page, tmp_path):
    script = tmp_path / "clicks.js"
    script.write_text(CLICKS_SCRIPT)
    bench = run_cell(page, NEW_TABS.replace("SCRIPT", repr(str(script)))).locator(".sl-workbench")
    open_tab(bench, "Kept")
    press(bench, "Run")
    expect(bench.locator("[data-chart=kept] .point")).to_have_count(2)
    assert chart_data(bench, "kept")[0]["y"] == [3, 3]
    open_tab(bench, "Clicks")
    press(bench, "0 clicks")
    expect(bench.get_by_role("button", name="1 clicks")).to_be_visible()


def test_the_page_runs_and_stops_a_text_with_no_worker_thread(bench, page):
    bench = run_cell(page, NO_THREAD).locator(".sl-workbench")
    tokens, stop = bench.locator(".sl-token"), bench.get_by_role("button", name="Stop")
    press(bench, "Run")
    expect(bench.locator(".sl-status")).to_contain_text("token limit")
    expect(tokens).to_have_count(6)

    bench.get_by_label("Tokens", exact=True).fill("4000")
    press(bench, "Run")
    expect(tokens.nth(12)).to_be_attached()
    stop.click()
    expect(stop).to_be_disabled()
    count = tokens.count()
    cell = run_cell(page, "len(driven.run.tokens), threads == {threading.current_thread()}")
    expect(cell.locator(".jp-OutputArea")).to_contain_text(f"({count}, True)")
    assert count < 4000

    code = "lab.Comparison(driven, ['Greedy'], ['One', 'Two'], max_tokens=3)"
    comparison = run_cell(page, code).locator(".sl-comparer")
    press(comparison, "Compare")
    expect(comparison.locator("h3").last).to_have_text("Prompt 1 of 2")
