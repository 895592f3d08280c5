"""The time left, against the time that was in fact left, on a clock that the model moves."""

import re
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import lab
from lab.evaluation import progress
from lab.evaluation.progress import Panel, time_left_text
from lab.evaluation.time_left import TimeLeft
from lab.evaluation.work import Task
from lab.generation.batch.jobs import Job
from lab.widgets import scheduler
from tests.support.events import send
from tests.support.toy import ToyModel, ToySequences


@pytest.fixture
def forecasts(monkeypatch):
    """Evaluates, at 10 ms a token fed. Gives the share of the time gone, and the estimate over the truth."""
    clock, feed = SimpleNamespace(now=0.0), ToySequences.feed

    def timed_feed(self, tokens):
        clock.now += 0.01 * sum(map(len, tokens.values()))
        return feed(self, tokens)

    monkeypatch.setattr(ToySequences, "feed", timed_feed)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: clock.now))

    def evaluate(model, prompts, **settings):
        made, start = [], clock.now
        monkeypatch.setattr(progress, "time_left_text", lambda left: made.append((clock.now, left)) or "")
        lab.evaluate(model, lab.Chain(), prompts, progress=Panel(lambda *_: None, lambda: False), **settings)
        whole = clock.now - start
        return [((at - start) / whole, left / (clock.now - at)) for at, left in made if left is not None]

    return evaluate


def test_it_is_right_from_the_first_tokens_though_texts_end_together(forecasts):
    prompts = [[1 + number] * 20 for number in range(32)]  # which take longer than their texts
    found = forecasts(ToyModel(), prompts, max_tokens=10, parallel=8)
    assert found[0][0] < 1 / 4  # the first of four batches is still under way
    assert [ratio for _, ratio in found] == pytest.approx([1] * len(found))


def test_the_context_and_the_human_texts_limit_it(forecasts):
    prompts = pd.DataFrame({"prompt": list("abcxy012"), "continuation": " x"})
    found = forecasts(ToyModel(context=12), prompts, max_tokens=10**9, samples=2, parallel=6)
    assert [ratio for _, ratio in found[:5]] == pytest.approx([1] * 5, abs=0.15)


def test_it_learns_that_texts_end_early(forecasts):
    found = forecasts(ToyModel(end_logit=3.0), list("abcxy012"), samples=16, max_tokens=150, parallel=64)
    middle = [ratio for gone, ratio in found if 0.2 < gone < 0.7]
    assert len(middle) > 3
    assert 0.6 < min(middle) <= max(middle) < 1.6


def test_a_resumed_study_counts_what_is_left(forecasts, tmp_path):
    call = {"samples": 12, "max_tokens": 20, "parallel": 4, "store": tmp_path / "s.db"}
    lab.evaluate(ToyModel(), lab.Chain(), ["a"], progress=lambda done: done > 0.4, **call)
    found = forecasts(ToyModel(), ["a"], **call)
    assert found[0][1] == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("seed", range(5))
def test_lengths_are_scipys_kaplan_meier(seed):
    random, limit = np.random.default_rng(seed), 12
    lengths = {str(number): int(random.integers(1, limit)) for number in range(30)} | {"whole": limit}
    ended = [key for key in lengths if key != "whole" and random.random() < 0.5]
    job = Job(np.array([1]), lab.Chain(), 0, limit)
    time_left = TimeLeft([Task(key, job) for key in [*lengths, "waiting"]], 100)
    time_left.observe(0, lengths, [*ended, "whole"])
    others = [length for key, length in lengths.items() if key not in ended]
    censored = stats.CensoredData([lengths[key] for key in ended], right=others)
    survival = stats.ecdf(censored).sf.evaluate(np.arange(limit))
    expected = sum(survival[length:].sum() / survival[length] for length in [0, *others] if length < limit)
    assert time_left.tokens() == pytest.approx(expected)


def test_a_lost_workers_texts_are_not_counted_twice():
    time_left = TimeLeft([Task(key, Job(np.array([1]), lab.Chain(), 0, 10)) for key in "ab"], 100)
    time_left.observe(0, {"a": 10, "b": 6}, ["a"])
    time_left.observe(1, {"a": 2, "b": 2}, [])
    assert (time_left.tokens(), time_left.done) == (4, 0.8)
    time_left.observe(2, {"a": 10, "b": 10}, ["a", "b"])
    assert (time_left.tokens(), time_left.done) == (0, 1)


def test_the_words():
    assert [time_left_text(seconds) for seconds in (None, 0.1, 7.4, 43, 200, 9000)] == [
        "estimating the time left",
        *(f"about {words} left" for words in ("1 s", "7 s", "45 s", "3 min", "2.5 h")),
    ]


def test_the_bar_says_about_while_sampling_and_judging(toy, capsys, monkeypatch):
    monkeypatch.setattr(progress, "_REFRESH_SECONDS", 0)
    lab.evaluate(toy, "Greedy", ["a", "b"], max_tokens=4, judge=ToyModel())
    shown = capsys.readouterr().err
    assert re.search(r"Sampling 2 texts: +50%[^\r]*, about \d+ s left\]", shown)
    assert re.search(r"Judging: +50%[^\r]*, about \d+ s left\]", shown)
    assert re.search(r"Judging: 100%[^\r]*\[\d\d:\d\d\]\s*$", shown)


def test_a_callback_gets_only_the_fraction_after_each_decode(capsys):
    toy, fractions = ToyModel(end_logit=3.0), []
    lab.evaluate(toy, lab.Chain(), ["a", "b", "c"], max_tokens=9, progress=fractions.append, judge=ToyModel())
    assert (len(fractions), fractions[-1], capsys.readouterr().err) == (len(toy.batches), 1, "")
    assert all(earlier < later for earlier, later in pairwise(fractions))


def test_the_widget_shows_it_while_it_runs(toy, monkeypatch):
    monkeypatch.setattr(progress, "_REFRESH_SECONDS", 0)
    monkeypatch.setattr(scheduler, "DEFAULT", scheduler.PageScheduler)
    comparison, shown = lab.Comparison(lab.Workbench(toy, "a"), ["Greedy"], ["a"]), []
    comparison.observe(lambda change: shown.append(change.new.get("time_left")), "_status")
    send(comparison, "run")
    assert any(re.fullmatch(r"Sampling 1 text: about \d+ s left", words or "") for words in shown)
    assert shown[-1] is None
