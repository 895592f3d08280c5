"""Takes the manual's pictures: python -m tests.browser.screenshot"""

import re
import tempfile
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from tests.support.jupyter import BROWSER_FLAGS, find_browser, presenting
from tests.support.pages import enter, open_tab, press

DOCS = Path(__file__).parents[2] / "docs"
OVER = re.compile("token limit|ended the text")


def run(bench, token, stage):
    press(bench, "Run")
    expect(bench.locator(".sl-status")).to_contain_text(OVER, timeout=60_000)
    bench.locator(".sl-token").nth(token).click()
    bench.locator(f"[data-stage='{stage}']").click()
    bench.page.mouse.move(0, 0)
    bench.page.wait_for_timeout(2000)


def light(page, bench):
    page.set_viewport_size({"width": 1366, "height": 1300})
    bench.get_by_label("Chat").check()
    bench.get_by_label("Prompt", exact=True).fill(
        "Describe a lighthouse keeper as JSON, with a name and a story."
    )
    enter(bench.get_by_label("Chain as text"), "Grammar(file='json') | Temperature(1.1) | Mirostat2(2)")
    expect(bench.get_by_role("tab", name="Grammar")).to_have_attribute("aria-selected", "true")
    open_tab(bench, "Surprise")
    run(bench, 0, 0)
    bench.screenshot(path=DOCS / "workbench.png")
    open_tab(bench, "Grammar")
    bench.locator(".sl-token").nth(5).click()
    page.wait_for_timeout(2000)
    bench.locator(".sl-text-tabs").screenshot(path=DOCS / "grammar.png")


def dark(page, bench):
    run(bench, 0, 1)
    page.screenshot(path=DOCS / "projector.png")
    open_tab(bench, "A against B")
    bench.get_by_label("Chain B").fill("Temperature(1.1)")
    press(bench, "Run both")
    expect(bench.locator(".sl-side small").last).to_contain_text(OVER, timeout=60_000)
    bench.locator(".sl-text-tabs").screenshot(path=DOCS / "ab-comparison.png")


for take in (light, dark):
    with (
        tempfile.TemporaryDirectory() as home,
        presenting(Path(home), f"--theme={take.__name__}") as link,
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(executable_path=find_browser(playwright), args=BROWSER_FLAGS)
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.goto(link)
        take(page, page.locator(".sl-workbench"))
