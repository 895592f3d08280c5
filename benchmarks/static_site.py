"""The static site in Chromium: how soon it starts, a slider's delay, and its pace beside a bare decode.

python -m benchmarks.static_site [FOLDER]

FOLDER keeps the built site between runs.
"""

import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

import lab
from benchmarks.timing import pace_row
from benchmarks.workbench import delays
from tests.support.hosting import SUBFOLDER, build, hosting, load_bare_llama, wait_for_model, workbench_on
from tests.support.jupyter import BROWSER_FLAGS, find_browser
from tests.support.pages import card, enter, open_tab
from tests.support.screen import PROJECTOR

PROMPT, TOKENS, ROUNDS = "Here is a long story about a lighthouse. It", 64, 7

BARE = """([prompt, count]) => {
  llama.truncate(0);
  llama.append(llama.tokenize(prompt), true);
  const started = performance.now();
  for (let token = 1000; token < 1000 + count; token++) llama.append([token], true);
  return (performance.now() - started) / 1000 / count;
}"""

# From the click on Run until the page shows the whole text.
RUN = """(bench) => new Promise((resolve) => {
  const status = bench.querySelector(".sl-status"), started = performance.now();
  new MutationObserver((_, observer) => {
    if (!/token limit|ended/.test(status.textContent)) return;
    observer.disconnect();
    resolve((performance.now() - started) / 1000 / bench.querySelectorAll(".sl-token").length);
  }).observe(status, { childList: true, characterData: true, subtree: true });
  [...bench.querySelectorAll("button")].find((button) => button.textContent === "Run").click();
})"""


def start(page, url, visit):
    started = time.perf_counter()
    page.goto(url)
    bench = workbench_on(page)
    bench.locator(".sl-flow svg").wait_for()
    usable = time.perf_counter() - started
    wait_for_model(page)
    print(f"{visit} visit: usable after {usable:.1f} s, model after {time.perf_counter() - started:.1f} s")
    return bench


def seconds_a_token(bench, number):
    """With a new prompt, so that no step has its logits already."""
    prompt = f"{number}. {PROMPT}"
    bench.get_by_label("Prompt", exact=True).fill(prompt)
    bench.get_by_label("Prompt", exact=True).blur()
    expect(bench.locator(".sl-text .sl-prompt")).to_have_text(prompt)
    time.sleep(0.5)
    return bench.evaluate(RUN)


def measure(profile, server, root):
    page, bare = profile.new_page(), profile.new_page()
    page.bring_to_front()
    start(page, server.url, "first")
    bench = start(page, server.url, "second")
    slider = card(bench, "TopK").get_by_role("slider")
    for tab, watched in [("Table", ".sl-inspected"), ("Flow", ".sl-flow-picture")]:
        open_tab(bench, tab)
        print(f"slider to {tab.lower()} {delays(page, slider, '.sl-workbench', watched)[0]} ms")
    load_bare_llama(bare, server, root, lab.load().path)
    enter(bench.get_by_label("Tokens", exact=True), str(TOKENS))
    rounds = [(seconds_a_token(bench, n), bare.evaluate(BARE, [PROMPT, TOKENS])) for n in range(ROUNDS)]
    print(pace_row("Run, default chain, with the flow showing", "bare decode in the browser", rounds))


if __name__ == "__main__":
    expect.set_options(timeout=120_000)
    with tempfile.TemporaryDirectory() as temporary, sync_playwright() as tools:
        root = Path(sys.argv[1] if sys.argv[1:] else temporary)
        if not (root / SUBFOLDER).exists():
            build(root)
        with hosting(root) as server:
            browser = tools.chromium.launch(executable_path=find_browser(tools), args=BROWSER_FLAGS)
            measure(browser.new_context(viewport=PROJECTOR), server, root)
