"""Takes the manual's pictures and the README's animation: python -m tests.browser.screenshot [SCENE…]"""

import io
import re
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from PIL import Image
from playwright.sync_api import expect, sync_playwright

from tests.support.hosting import build, hosting, wait_for_model
from tests.support.jupyter import BROWSER_FLAGS, find_browser, presenting
from tests.support.pages import card, enter, open_tab, press
from tests.support.screen import PROJECTOR

DOCS = Path(__file__).parents[2] / "docs"
OVER = re.compile("token limit|ended the text")
MOVING_MS, PAUSE_MS = 130, 900


def run(bench):
    press(bench, "Run")
    expect(bench.locator(".sl-status")).to_contain_text(OVER, timeout=120_000)


def take(part, name):
    """Once the charts have settled, and with nothing under the pointer."""
    part.page.mouse.move(0, 0)
    part.page.wait_for_timeout(2500)
    part.screenshot(path=DOCS / name)


def animation(bench):
    """Two sliders move the flow, and then some tokens are drawn."""
    bench.page.set_viewport_size({"width": 1300, "height": 620})
    frames, durations = [], []

    def frame(milliseconds):
        frames.append(Image.open(io.BytesIO(bench.screenshot())).convert("RGB"))
        durations.append(milliseconds)

    def slide(stage, values):
        for value in values:
            card(bench, stage).get_by_role("slider").fill(f"{value:g}")
            expect(bench.get_by_role("button", name=f": {stage}").locator("span")).to_have_text(f"{value:g}")
            frame(PAUSE_MS if value == values[-1] else MOVING_MS)

    bench.page.wait_for_timeout(1000)
    frame(2 * PAUSE_MS)
    slide("TopP", [0.9, 0.85, 0.8, 0.75, 0.7, 0.65, 0.6])
    slide("TopP", [0.7, 0.8, 0.9])
    slide("Temperature", [0.7, 0.6, 0.5, 0.4])
    slide("Temperature", [0.55, 0.7, 0.9, 1.1, 1.4])
    for count in (1, 2, 3):
        press(bench, "Step")
        expect(bench.locator(".sl-token")).to_have_count(count)
        frame(PAUSE_MS)

    # With one palette and no dithering, each frame holds only what has changed.
    palette = frames[0].quantize(255)  # the first has every colour
    first, *others = (one.quantize(palette=palette, dither=Image.Dither.NONE) for one in frames)
    first.save(DOCS / "flow.gif", save_all=True, append_images=others, duration=durations, loop=0)


def light(bench):
    bench.get_by_label("Chat").check()
    bench.get_by_label("Prompt", exact=True).fill(
        "Describe a lighthouse keeper as JSON, with a name and a story."
    )
    enter(bench.get_by_label("Chain as text"), "Grammar(file='json') | Temperature(1.1) | Mirostat2(2)")
    run(bench)
    bench.locator(".sl-token").first.click()
    take(bench, "workbench.png")
    open_tab(bench, "Grammar")
    bench.locator(".sl-token").nth(5).click()
    take(bench.locator(".sl-views"), "grammar.png")


def dark(bench):
    enter(bench.get_by_label("Tokens", exact=True), "40")
    run(bench)
    bench.locator(".sl-token").first.click()
    press(bench, "Stage 2: TopP")
    take(bench, "projector.png")

    bench.page.set_viewport_size({"width": 1366, "height": 546})
    open_tab(bench, "A against B")
    bench.get_by_label("Chain B").fill("Temperature(1.1)")
    press(bench, "Run both")
    expect(bench.locator(".sl-side small").last).to_contain_text(OVER, timeout=120_000)
    take(bench.locator(".sl-views"), "ab-comparison.png")

    for position, text in [(1, " queen who ruled the sea"), (3, " could not sleep"), (0, " dragon")]:
        bench.locator(".sl-token").nth(position).click()
        enter(bench.get_by_label("Text to force"), text)
        expect(bench.locator(".sl-tokens")).to_contain_text(text)
    open_tab(bench, "Branches")
    bench.locator(".sl-branches button", has_text="could not sleep").click()
    take(bench.locator(".sl-views"), "branches.png")


def beam_tree(bench):
    bench.page.set_viewport_size({"width": 1366, "height": 680})
    enter(bench.get_by_label("Chain as text"), "Beam(3)")
    enter(bench.get_by_label("Tokens", exact=True), "5")
    run(bench)
    take(bench.locator(".sl-views"), "beam-tree.png")


def site(bench):
    page = bench.page
    wait_for_model(page)
    press(page.get_by_role("navigation"), "Mirostat")
    press(page, "Next")
    expect(page.locator(".sl-card[data-name=Mirostat2]")).to_be_visible(timeout=120_000)
    expect(page.locator(".sl-status")).to_contain_text(OVER, timeout=120_000)
    take(page.locator("body"), "site.png")


@contextmanager
def link_for(scene, home):
    if scene is site:
        build(home)
        with hosting(home) as server:
            yield server.url
    else:
        with presenting(home, f"--theme={'dark' if scene is dark else 'light'}") as link:
            yield link


for scene in (animation, light, dark, beam_tree, site):
    if sys.argv[1:] and scene.__name__ not in sys.argv:
        continue
    with (
        tempfile.TemporaryDirectory() as home,
        link_for(scene, Path(home)) as link,
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(executable_path=find_browser(playwright), args=BROWSER_FLAGS)
        page = browser.new_page(viewport=PROJECTOR)
        page.goto(link)
        page.locator(".sl-flow svg").wait_for(timeout=120_000)
        scene(page.locator(".sl-workbench"))
