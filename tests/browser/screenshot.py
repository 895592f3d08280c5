"""Takes the README's picture: python -m tests.browser.screenshot"""

import tempfile
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from tests.support.jupyter import BROWSER_FLAGS, find_browser, run_workbench, serving

with tempfile.TemporaryDirectory() as home, serving(Path(home)) as server, sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=find_browser(playwright), args=BROWSER_FLAGS)
    page = browser.new_page(viewport={"width": 1600, "height": 1500})
    run_workbench(page, server)
    bench = page.locator(".sl-workbench")
    bench.get_by_label("Chat").check()
    bench.get_by_label("Prompt", exact=True).fill(
        "Describe a lighthouse keeper as JSON, with a name and a short story."
    )
    bench.get_by_label("Chain as text").fill("TopK(40) | Temperature(1.3) | Mirostat2(2)")
    bench.get_by_label("Seed").fill("1")
    bench.get_by_label("Grammar", exact=True).select_option("json")
    bench.get_by_role("button", name="Run", exact=True).click()
    expect(bench.locator(".sl-status")).to_contain_text("token limit", timeout=60_000)
    bench.locator(".sl-token").first.click()
    bench.locator("[data-stage='0']").click()
    expect(bench.locator("[data-chart=stage_chart]")).to_contain_text("Grammar(json)")
    page.mouse.move(0, 0)
    bench.screenshot(path=Path(__file__).parents[2] / "docs" / "workbench.png")
