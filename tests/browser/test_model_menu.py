import pytest
from playwright.sync_api import expect

from tests.support.caches import hub_file, pull
from tests.support.jupyter import presenting
from tests.support.pages import card, press

pytestmark = pytest.mark.browser
MARKUP = "<img src=x onerror=alert(1)>"


def test_switching_models(page, tiny_gguf, caches, tmp_path):
    pull(caches.ollama, "library/pulled/8b", model=tiny_gguf.read_bytes(), params=b'{"top_k": 7}')
    hub_file(caches.hub, "owner/repo", f"{MARKUP}.gguf", tiny_gguf.read_bytes()[:3000])
    with presenting(tmp_path, "--model", str(tiny_gguf), "--prompt", "ab") as link:
        page.goto(link)
        bench = page.locator(".sl-workbench")
        menu, tokens = bench.get_by_role("combobox", name="Model"), bench.locator(".sl-token")
        expect(bench.locator(".sl-flow svg")).to_be_visible(timeout=120_000)
        press(bench, "Step")
        expect(tokens).to_have_count(1)

        menu.select_option(label=f"owner/{MARKUP} (1 MB)")
        expect(bench.locator(".sl-loading")).to_have_text(f"Loading owner/{MARKUP}…")
        expect(bench.locator("[data-place=model]")).to_contain_text(f"{MARKUP}, so nothing changed")
        expect(menu.locator("option:checked")).to_have_text("tiny")
        expect(tokens).to_have_count(1)
        press(bench, "OK")
        expect(bench.locator(".sl-model-notices")).to_be_hidden()

        menu.select_option(label="pulled:8b (1 MB)")
        expect(bench.locator(".sl-kept-work")).to_be_visible()
        expect(menu.locator("option:checked")).to_contain_text("pulled:8b")
        expect(tokens).to_have_count(0)
        expect(bench.locator(".sl-kept-work")).to_contain_text("tiny stays in memory, with your text")
        press(bench, "Ollama")
        expect(card(bench, "TopK").get_by_role("spinbutton", name="k", exact=True)).to_have_value("7")

        press(bench, "Go back")
        expect(tokens).to_have_count(1)
        press(bench, "Discard")
        expect(bench.locator(".sl-model-notices")).to_contain_text("as you left them with tiny")
        press(bench, "OK")
        expect(bench.locator(".sl-model-notices")).to_be_hidden()
        page.goto("about:blank")
