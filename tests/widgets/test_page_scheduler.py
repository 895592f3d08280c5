"""The widgets with no thread, when the page asks for each unit of work."""

import itertools
import subprocess
import sys
import threading
from types import SimpleNamespace

import lab
from lab.widgets import scheduler
from tests.support.events import edit, post, send


def test_each_request_draws_one_token_and_stop_comes_between_two(bench):
    post(bench, "run")
    assert (bench.run.tokens, bench._awaiting_page, bench._status["running"]) == ([], True, True)
    for count in (1, 2, 3):
        post(bench, "advance")
        assert len(bench.run.tokens) == count
    send(bench, "stop")
    post(bench, "advance")  # from a second view of the widget
    assert (len(bench._tokens), bench._awaiting_page, bench._status["running"]) == (3, False, False)


def test_an_edit_between_two_requests_applies_to_the_next_token(bench):
    post(bench, "run")
    post(bench, "advance")
    edit(bench, "set", 0, parameter="k", value="2")
    assert [step.chain[0].k for step in bench.run.steps] == [5, *[2] * 7]


def test_a_closed_workbench_draws_no_more(bench):
    post(bench, "run")
    bench.close()
    send(bench, "advance")
    assert bench.run.tokens == []


def test_no_thread_is_started(toy, monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    bench = lab.Workbench(toy, "ab", max_tokens=4)
    bench.seed = 3
    send(bench, "run_both")
    send(bench, "run")
    assert (len(bench._tokens), bench._errors) == (4, {})


def test_a_session_needs_no_widget_library():
    code = "import sys, lab.widgets.workbench.views, lab.widgets.workbench.tabs; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert {"anywidget", "ipywidgets", "pandas", "llama_cpp"} & set(loaded.split()) == set()


def test_a_comparison_is_one_unit_of_work(bench, toy):
    chains, prompts = {"greedy": "Greedy", "k": "TopK(3)"}, ["a", "b", "c"]
    comparison = lab.Comparison(bench, chains, prompts, max_tokens=5)
    post(comparison, "run")
    assert (comparison.result, comparison._awaiting_page) == (None, True)
    post(comparison, "advance")
    assert (comparison._status["running"], comparison._awaiting_page) == (False, False)
    expected = lab.evaluate(toy, chains, prompts, max_tokens=5, progress=False)
    assert list(comparison.result.samples["text"]) == list(expected.samples["text"])
    send(comparison, "page", by=1)
    assert comparison._texts["title"] == "Prompt 2 of 3"


def test_a_distant_page_gets_many_tokens_for_each_request(toy, monkeypatch):
    clock = itertools.count()
    monkeypatch.setattr(scheduler, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    monkeypatch.setattr(scheduler, "DEFAULT", lambda: scheduler.PageScheduler(seconds=3))
    bench = lab.Workbench(toy, "ab", lab.IgnoreEos(), max_tokens=8)
    post(bench, "run")
    post(bench, "advance")
    assert (len(bench.run.tokens), bench._awaiting_page) == (3, True)
