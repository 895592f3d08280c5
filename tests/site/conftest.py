import numpy as np
import pytest

from lab.site.browser.keeping import StoredWork
from lab.site.browser.model import BrowserModel
from lab.site.browser.scheduler import WorkerScheduler
from lab.site.browser.workbench import SiteWorkbench
from lab.site.model_card import ModelCard, Recording
from lab.site.recording import record
from lab.site.tours import Scene
from lab.widgets import scheduler
from tests.support.toy import PIECES, ToyModel

OPENING = Scene("ab", "TopK(5) | TopP(0.9)")


class ToyEngine:
    """Stands in for llama.js. Its logits come from what its cache holds, so a wrong cache shows."""

    batch = 3

    def __init__(self, can_rewind=True):
        self.model, self.held, self.decoded, self.can_rewind = ToyModel(), [], 0, can_rewind

    def tokenize(self, text):
        return self.model.tokenize(text)

    def truncate(self, length):
        del self.held[length if self.can_rewind else 0 :]
        return len(self.held)

    def append(self, tokens, wants_logits):
        assert 0 < len(tokens) <= self.batch
        self.held += tokens
        self.decoded += len(tokens)
        self.row = self.model.logits(self.held) if wants_logits else None

    def logits(self):
        return np.array(self.row)


class Visit:
    """A tab of the site, with the test in place of the page and the worker."""

    def __init__(self, folder, saved, arrived):
        self.scheduler, self.saved, self.replies = WorkerScheduler(), saved, []
        scheduler.DEFAULT = lambda: self.scheduler
        self.model = BrowserModel(ModelCard.load(folder), Recording.load(folder), lambda *_: None)
        file = StoredWork(saved, lambda text: setattr(self, "saved", text), lambda: None)
        self.bench = SiteWorkbench(self.model, OPENING, {}, file)
        self.bench.send = lambda content, *_: self.replies.append(content)
        if arrived:
            self.bench.model_arrived(ToyEngine())
        self.work()

    def work(self):
        while self.scheduler.work():
            pass

    def send(self, **event):
        self.bench._receive(self.bench, event, [])
        self.work()

    def arrive(self):
        self.bench.model_arrived(ToyEngine())
        self.work()

    def link(self):
        self.send(site="write_link")
        return self.replies[-1]["text"]


@pytest.fixture
def engine():
    return ToyEngine


@pytest.fixture
def visit(tmp_path, toy, monkeypatch):
    monkeypatch.setattr(scheduler, "DEFAULT", scheduler.DEFAULT)
    ModelCard(
        "letters", "0" * 64, ("letters", None), 200, None, toy.end_tokens, toy.chat_template, PIECES
    ).save(tmp_path)
    record(toy, OPENING, [Scene("xy", "Greedy")]).save(tmp_path)
    return lambda saved=None, arrived=True: Visit(tmp_path, saved, arrived)
