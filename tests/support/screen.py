"""Checks of what a page looks like."""

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

PROJECTOR = {"width": 1366, "height": 768}

# Of the texts in some elements: those too small to read, cut short, or printed over another.
_BADLY_PRINTED = """(nodes) => {
  const boxes = nodes.flatMap((node) => {
    const texts = document.createTreeWalker(node, NodeFilter.SHOW_TEXT), found = [];
    while (texts.nextNode()) {
      const range = new Range(), parent = texts.currentNode.parentElement;
      range.selectNode(texts.currentNode);
      const size = parseFloat(getComputedStyle(parent).fontSize), text = texts.currentNode.data;
      const canClip = parent instanceof HTMLElement && parent.clientWidth;
      const cut = canClip && parent.scrollWidth > parent.clientWidth + 1;
      for (const box of text.trim() ? range.getClientRects() : []) found.push({ text, size, cut, box, node });
    }
    return found;
  });
  const overlap = (a, b) =>
    Math.min(a.right, b.right) - Math.max(a.left, b.left) > 0.5 &&
    Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 3;
  const isCovered = (one) => boxes.some((other) => other.node !== one.node && overlap(one.box, other.box));
  const bad = boxes.filter((one) => one.size < 12 || one.cut || isCovered(one));
  return boxes.length ? bad.map(({ text }) => text) : null;
}"""
FLOW_LABELS = ".sl-flow-head, .sl-flow-foot, .sl-flow-label, .sl-ribbon text"


def assert_legible(labels):
    assert labels.evaluate_all(_BADLY_PRINTED) == []


def each_tab(widget):
    """Opens every tab in turn, and yields its name once it is drawn."""
    for tab in widget.get_by_role("tab").all():
        tab.click()
        expect(widget.locator(".sl-panels > :visible > *").first).to_be_attached()
        yield tab.get_attribute("data-tab")


def assert_on_one_screen(bench):
    for part in (".sl-controls", ".sl-results > section > .sl-text", ".sl-cards", ".sl-tabs", ".sl-tab-view"):
        expect(bench.locator(part)).to_be_in_viewport(ratio=0.999)
    assert bench.locator(".sl-panels").evaluate("view => view.scrollHeight - view.clientHeight") <= 1


def serious_violations(page):
    """What axe-core finds wrong with the widgets."""
    if not page.evaluate("'axe' in window"):  # Axe.run would send its half a megabyte each time
        page.evaluate(Axe().axe_script)
    found = page.evaluate(
        "async () => (await axe.run('.sl-widget', { resultTypes: ['violations'] })).violations"
    )
    return [
        (violation["id"], node["html"][:200], node["failureSummary"])
        for violation in found
        if violation["impact"] in ("serious", "critical")
        for node in violation["nodes"]
    ]
