"""Resuming from a store: no text is lost, generated twice, or reused for other settings."""

import shutil
import signal
import sqlite3
import subprocess
import sys
from collections import deque
from contextlib import closing
from dataclasses import make_dataclass
from fractions import Fraction
from functools import cache
from pathlib import Path
from textwrap import TextWrapper
from types import ModuleType, SimpleNamespace

import pandas as pd
import pytest

import lab
from lab import Grammar, Greedy, TopK
from lab.sampling.declaration.registry import STAGES
from tests.support.toy import ToyModel

ROOT, SAMPLES = Path(__file__).parents[2], Path(__file__).with_name("samples")
PROMPTS = pd.DataFrame({"prompt": ["a", "b c", "xy012"], "continuation": [" x y", " 0 1", " no"]})
CALL = (
    'lab.evaluate(toy, {"k": "TopK(5)", "m": "Mirostat2(2)"}, ["a", "b", "c"], max_tokens=40, samples=10, '
    "parallel=4, store=store)"
)


@pytest.fixture
def store(tmp_path):
    return tmp_path / "my stúdy.db"


def texts(result):
    return result.samples.drop(columns="seconds_per_token")


def in_another_process(store, preparation):
    code = (
        "import lab, os, sys; from tests.support.toy import ToyModel\ntoy, store = ToyModel(), "
        f"sys.argv[1]\n{preparation}\n{CALL}"
    )
    return subprocess.run([sys.executable, "-c", code, store], cwd=ROOT, capture_output=True, text=True)


@cache
def uninterrupted():
    return texts(eval(CALL, {"lab": lab, "toy": ToyModel(), "store": None}))


def assert_resumes(store):
    partial, toy = lab.Result.load(store), ToyModel()
    assert 0 < len(partial.samples) < 60
    assert "Unfinished" in partial._repr_html_()
    resumed = eval(CALL, {"lab": lab, "toy": toy, "store": store})
    assert 39 < toy.decodes / (60 - len(partial.samples)) <= 40  # texts share their prompt's decode
    assert texts(resumed).equals(uninterrupted())
    assert texts(resumed).equals(texts(lab.Result.load(store)))


def test_after_kill_9(store):
    dying = (
        "usual = toy.logits\ntoy.logits = lambda ids: usual(ids) if toy.decodes < 900 else "
        "os.kill(os.getpid(), 9)"
    )
    assert in_another_process(store, dying).returncode == -signal.SIGKILL
    assert_resumes(store)


def test_after_a_full_disk(store):
    full = (
        "import resource, scipy, lab.evaluation.evaluate; resource.setrlimit(resource.RLIMIT_FSIZE, "
        "(70_000, 70_000))"
    )
    assert "StoreError: Can't use the store" in (said := in_another_process(store, full).stderr)
    assert "the same call will resume" in said
    assert_resumes(store)


def test_after_stop(store):
    eval(
        CALL.replace("store)", "store, progress=lambda done: done > 0.4)"),
        {"lab": lab, "toy": ToyModel(), "store": store},
    )
    assert_resumes(store)


def test_adding_a_chain_runs_only_that_chain(toy, store):
    first = lab.evaluate(toy, {"k": TopK(5)}, PROMPTS, max_tokens=9, store=store)
    toy.decodes = 0
    both = lab.evaluate(toy, {"renamed": TopK(5), "greedy": Greedy()}, PROMPTS, max_tokens=9, store=store)
    assert (
        toy.decodes - 3 == (both.samples.query("chain != 'renamed'")["length"] - 1).sum()
    )  # the human text, for coverage
    assert both.summary.loc["renamed"].equals(first.summary.loc["k"].rename("renamed"))
    assert lab.Result.studies(store)["chains"].tolist() == [["k"], ["renamed", "greedy"]]
    assert lab.Result.load(store, 1).summary.equals(first.summary)


CELL = """
COUNT = {count}
def helper(): return COUNT + {extra}
@lab.stage
def few(candidates, less: int = {less}): return candidates.keep_top(helper() - less)
class Wide(lab.Stage):
    def apply(self, candidates, context): return candidates.keep_top({wide})
"""


def test_nothing_that_changed_is_mixed_with_old_rows(store, tmp_path):
    def reruns(name="toy", rules="[a-c]{3}", prompt="a", **changes):
        toy, code = ToyModel(), {"count": 3, "extra": 0, "less": 0, "wide": 9}
        toy.name, settings = name, {key: changes.pop(key) for key in set(changes) - set(code)}
        exec(CELL.format(**code | changes), {"lab": lab, "__name__": "cell"})
        (tmp_path / "g.gbnf").write_text(f"root ::= {rules}")
        lab.evaluate(
            toy,
            {"c": Grammar(file=tmp_path / "g.gbnf") | lab.Chain.parse("Wide | few")},
            [prompt],
            store=store,
            **settings,
        )
        return toy.decodes > 0

    assert (reruns(), reruns(), reruns(parallel=1)) == (True, False, False)
    for change in ({"name": "other"}, {"rules": "[x]"}, {"prompt": "b"}, {"seed": 1}, {"max_tokens": 2}):
        assert reruns(**change), change
    for change in ({"count": 4}, {"extra": 1}, {"less": 1}, {"wide": 8}):
        assert (reruns(**change), reruns(**change)) == (True, False), change

    del STAGES["few"]
    without_the_code = lab.Result.load(store)
    assert (without_the_code.chains, len(without_the_code.samples)) == ({}, 1)
    assert "few(0)" in without_the_code._repr_html_()


def test_a_processors_closure_counts(toy, store):
    def banning(token):
        return lab.Processor(lambda ids, scores: scores - 99 * (scores.argsort().argsort() == token))

    counts = []
    for token in (1, 1, 2):
        lab.evaluate(toy, {"p": banning(token)}, ["a"], max_tokens=2, store=store)
        counts.append(toy.decodes)
    assert counts == [2, 2, 4]


def own_package(count):
    package, inner = ModuleType("mine"), ModuleType("mine.config")
    package.__file__ = inner.__file__ = "mine.py"
    package.config, inner.COUNT = inner, count
    return package


def library_object(count):
    wrapper = TextWrapper()
    wrapper.counts = [count]
    return wrapper


@pytest.mark.parametrize(
    ("holder", "reading"),
    [
        (make_dataclass("Settings", ["count"], slots=True), "held.count"),
        (lambda count: SimpleNamespace(inner=SimpleNamespace(count=count)), "held.inner.count"),
        (lambda count: deque([count]), "held[0]"),
        (lambda count: {"count": count}.get, "held('count')"),
        (Fraction, "int(held)"),
        (library_object, "held.counts[0]"),
        (own_package, "held.config.COUNT"),
    ],
)
def test_a_setting_counts_wherever_a_stage_keeps_it(toy, store, holder, reading):
    decodes = []
    for count in (2, 2, 3):
        allowed = eval(f"lambda batch, ids: range(1, {reading})", {"held": holder(count)})
        lab.evaluate(toy, {"own": lab.AllowedTokens(allowed)}, ["a"], max_tokens=1, store=store)
        decodes.append(toy.decodes)
    assert decodes == [1, 1, 2]


def test_a_judge_with_another_context_reads_again(toy, store):
    def judged(context):
        judge = ToyModel(context=context)
        result = lab.evaluate(toy, Grammar('root ::= "x"{9}'), ["a"], judge=judge, store=store)
        return result.samples["judge_length"].item(), judge.decodes

    assert [judged(4), judged(200), judged(200)] == [(3, 3), (9, 9), (9, 0)]
    assert lab.Result.load(store, 1).samples["judge_length"].item() == 3


def test_other_files_are_left_alone(toy, store):
    store.write_text("my notes " * 100)
    with pytest.raises(lab.StoreError, match="not a database"):
        lab.evaluate(toy, Greedy(), ["a"], store=store)
    store.unlink()
    with pytest.raises(lab.StoreError, match="There is no store"):
        lab.Result.load(store)
    with closing(sqlite3.connect(store)) as database:
        database.execute("CREATE TABLE mine (a)")
    with pytest.raises(lab.StoreError, match="not a Sampling Lab store"):
        lab.evaluate(toy, Greedy(), ["a"], store=store)


def test_a_store_of_version_1_opens_whole_and_resumes(store):
    """samples/store-1.db is experiment-1.toml, run with the toy as model and judge."""
    shutil.copy(SAMPLES / "store-1.db", store)
    old, toy = lab.Result.load(store), ToyModel()
    assert old.summary.index.tolist() == ["plain", "nucleus: TopP(0.5)", "nucleus: TopP(0.9)", "human"]
    assert (len(old.samples), len(old.chains), old.settings["seed"]) == (21, 3, 7)
    assert {"coverage", "judge_perplexity", "accuracy"} <= set(old.measures)
    again = lab.run_experiment(SAMPLES / "experiment-1.toml", model=toy, judge=ToyModel(), store=store)
    assert (toy.decodes, again.samples.equals(old.samples), again.settings["extract"]) == (0, True, r"\d")
    with closing(sqlite3.connect(store)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(lab.StoreError, match="version 2"):
        lab.Result.load(store)
