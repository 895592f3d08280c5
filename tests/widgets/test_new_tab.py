"""A tab is one class, listed in one place."""

import pytest

import lab
from lab.widgets.workbench.tabs import TABS
from lab.widgets.workbench.tabs.tab import Tab
from tests.support.events import open_tab, send, tab_chart, tab_content


class KeptTab(Tab):
    name, label, help = "kept", "Kept", "Tokens kept at each step"
    divisor = 1

    def handle(self, event):
        if event["action"] == "divide":
            self.divisor = event["by"]

    def content(self, shown):
        return shown.step.kept / self.divisor

    def chart(self, shown):
        return {"data": [{"y": [step.kept for step in self.session.run.steps]}], "layout": {}}


@pytest.fixture
def bench(toy):
    TABS.append(KeptTab)
    yield lab.Workbench(toy, "ab", lab.TopK(4), max_tokens=3)
    TABS.remove(KeptTab)


def test_a_listed_tab_is_offered_and_gets_its_events(bench):
    assert bench._tabs[-1] == {"name": "kept", "label": "Kept", "help": KeptTab.help, "group": "text"}
    bench.show(tab="kept")
    send(bench, "run")
    send(bench, "divide", by=2)
    assert (tab_content(bench, "kept"), tab_chart(bench, "kept")["data"]) == (2, [{"y": [4, 4, 4]}])


def test_a_tab_is_computed_only_while_it_is_open_and_its_error_is_shown(bench):
    send(bench, "divide", by=0)
    assert bench._errors == {}
    open_tab(bench, "kept")
    assert bench._errors == {"tab": "Unexpected ZeroDivisionError: division by zero"}
