"""The work on a study grows with that study alone. It is counted, in SQLite's steps and Python's calls."""

import cProfile
import pstats
import shutil
import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lab
from tests.support.toy import ToyModel

PROMPTS = pd.DataFrame({"prompt": ["a", "b"], "continuation": [" x", " y"]})


def evaluate(store, chains, first=1, prompts=PROMPTS, **settings):
    swept = lab.sweep(lab.TopK(), k=range(first, first + chains))
    return lab.evaluate(ToyModel(), swept, prompts, max_tokens=1, store=store, progress=False, **settings)


@pytest.fixture
def work(monkeypatch):
    steps, connect = [], sqlite3.connect

    def counting(*arguments, **options):
        database = connect(*arguments, **options)
        database.execute("PRAGMA synchronous = OFF")  # waiting for the disk is no part of the count
        database.set_progress_handler(lambda: steps.append(1), 1)
        return database

    monkeypatch.setattr(sqlite3, "connect", counting)

    def count(action):
        action()  # for imports and caches
        steps.clear()
        with cProfile.Profile() as profile:
            action()
        return np.array([len(steps), pstats.Stats(profile).total_calls - 2 * len(steps)])

    return count


def actions(store, chains, **settings):
    result = evaluate(store, chains, **settings)
    return {
        "load": lambda: lab.Result.load(store),
        "resume": lambda: evaluate(store, chains, **settings),
        "save": lambda: result.save(store),
    }


def test_work_is_linear_in_the_chains(work, tmp_path):
    few, many = (actions(tmp_path / f"{chains}.db", chains) for chains in (6, 60))
    for name in few:
        assert all(work(many[name]) < 11 * work(few[name])), name


def test_work_is_linear_in_the_prompts(work, tmp_path):
    few, many = (
        actions(tmp_path / f"{copies}.db", 2, prompts=pd.concat([PROMPTS] * copies)) for copies in (3, 30)
    )
    for name in few:
        assert all(work(many[name]) < 11 * work(few[name])), name


def test_other_studies_cost_next_to_nothing(work, tmp_path):
    """They share the human texts, on which each has scored chains of its own."""
    for number in range(1, 7):
        evaluate(tmp_path / "crowded.db", 12, first=100 * number, judge=ToyModel(context=10 + number))
    alone, crowded = (actions(tmp_path / f"{name}.db", 12, judge=ToyModel()) for name in ("alone", "crowded"))
    for name in alone:
        assert all(work(crowded[name]) < 1.05 * work(alone[name])), name


def test_loading_writes_nothing(tmp_path):
    """So a store that can't be written to opens too."""
    sample = Path(__file__).with_name("samples") / "store-1.db"
    copy = Path(shutil.copy(sample, tmp_path))
    copy.chmod(0o444)
    assert len(lab.Result.load(copy).samples) == 21
    assert copy.read_bytes() == sample.read_bytes()
