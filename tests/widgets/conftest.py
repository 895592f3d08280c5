import pytest

import lab
from lab import TopK, TopP
from lab.widgets import scheduler


@pytest.fixture(autouse=True)
def no_thread(monkeypatch):
    """The test stands in for the page, so nothing happens between its lines and it never has to wait."""
    monkeypatch.setattr(scheduler, "DEFAULT", scheduler.PageScheduler)


@pytest.fixture
def bench(toy, no_thread):
    workbench = lab.Workbench(toy, "ab", TopK(5) | TopP(0.9), max_tokens=8)
    yield workbench
    workbench.close()
