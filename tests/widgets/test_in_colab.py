"""The widgets in a kernel that has Colab's module. tests/browser/test_colab.py has its other differences."""

import sys
import threading
from types import SimpleNamespace

import ipywidgets
import pytest

import lab
from lab.widgets import scheduler
from tests.support.events import post, send
from tests.support.toy import ToyModel


@pytest.fixture(autouse=True)
def colab(monkeypatch, no_thread):
    manager = SimpleNamespace(_installed_url="the manager")
    output = SimpleNamespace(enable_custom_widget_manager=lambda: None, _widgets=manager)
    monkeypatch.setitem(sys.modules, "google.colab.output", output)
    monkeypatch.setattr(scheduler, "DEFAULT", scheduler.ThreadScheduler)


class Held(ToyModel):
    """Decodes nothing until it is released."""

    def __init__(self):
        super().__init__()
        self.released = threading.Event()

    def logits(self, tokens, prompt_length=None):
        assert self.released.wait(60)
        return super().logits(tokens)


def test_a_comparison_sends_nothing_from_its_thread_and_can_be_stopped(monkeypatch):
    model, senders, page = Held(), set(), {}
    model.released.set()
    comparison = lab.Comparison(lab.Workbench(model, "a"), ["Greedy"], ["a", "b"], max_tokens=6, parallel=1)

    def send_state(widget, key=None):
        senders.add(threading.current_thread())
        page.update(widget.get_state(key))

    monkeypatch.setattr(ipywidgets.Widget, "send_state", send_state)
    model.released.clear()
    for action in ("run", "advance", "stop"):
        post(comparison, action)
    assert (page["_status"]["running"], page["_awaiting_page"], comparison._can_stop) == (True, True, True)
    model.released.set()
    send(comparison, "advance")
    assert (page["_status"]["stopped"], page["_awaiting_page"]) == (True, False)
    send(comparison, "run")
    assert (len(comparison.result.samples), page["_tables"]) == (2, comparison._tables)
    assert senders == {threading.current_thread()}


def test_both_widgets_are_shown_with_colabs_metadata(monkeypatch):
    shown = []
    monkeypatch.setattr(
        "IPython.display.display", lambda data, metadata, raw: shown.extend(metadata.values())
    )
    lab.Comparison(lab.Toy({"A": {" cat": 1.0}}))._ipython_display_()
    assert shown == [{"colab": {"custom_widget_manager": {"url": "the manager"}}}] * 2
