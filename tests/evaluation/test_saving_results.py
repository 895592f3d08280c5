import dataclasses
import pickle

import numpy as np
import pytest

import lab
from lab import Result, TopK
from tests.support.toy import ToyModel

PROMPTS = [{"prompt": "a", "continuation": "b c", "answer": "1"}, {"prompt": "b", "continuation": "x"}]


def size(row):
    return len(row.text)


def evaluate(model, chain="TopK(5)", **settings):
    settings = {"max_tokens": 4, "samples": 2, "metrics": [size], "progress": False} | settings
    return lab.evaluate(model, {"one": chain}, PROMPTS, **settings)


def assert_same(one, other):
    assert one.samples.equals(other.samples)
    assert (one.settings, one.chains, one.descriptions) == (other.settings, other.chains, other.descriptions)
    assert all(map(np.array_equal, one.surprises, other.surprises))


def test_a_saved_result_loads_whole_and_resumes(tmp_path):
    result = evaluate(ToyModel(), judge=ToyModel(end_logit=0))
    pickle.loads(pickle.dumps(result)).save(path := tmp_path / "s.db")
    assert_same(Result.load(path), result)
    assert_same(evaluate(model := ToyModel(), judge=(judge := ToyModel(end_logit=0)), store=path), result)
    assert (model.decodes, judge.decodes, len(Result.studies(path))) == (0, 0, 1)


def test_saving_into_a_store_loses_nothing(toy, tmp_path):
    old = evaluate(toy, TopK(2), store=(path := tmp_path / "s.db"))
    stopped, whole = evaluate(toy, parallel=1, progress=lambda done: done > 0.4), evaluate(toy)
    assert stopped.save(path) == 2
    assert 0 < len(stopped.samples) <= len(Result.load(path).samples) < len(whole.samples)
    assert (whole.save(path), stopped.save(path)) == (2, 2)
    columns = ["text", "size", "coverage", "outcome"]
    assert Result.load(path).samples[columns].equals(whole.samples[columns])
    assert_same(Result.load(path, 1), old)


def test_other_texts_under_the_same_settings_are_refused(toy, tmp_path):
    evaluate(toy, store=(path := tmp_path / "s.db"))
    before = path.read_bytes()
    with pytest.raises(lab.StoreError, match="other tokens"):
        evaluate(ToyModel(end_logit=30)).save(path)
    assert path.read_bytes() == before


def test_what_a_store_cannot_hold(toy, tmp_path):
    result, path = evaluate(toy), tmp_path / "s.db"
    with pytest.raises(lab.StoreError, match="Save each of"):
        Result.combine({"a": result, "b": result}).save(path)
    with pytest.raises(lab.StoreError, match="Only a result from"):
        dataclasses.replace(result, samples=result.samples[:1]).save(path)
    with pytest.raises(lab.StoreError, match="Give the path"):
        result.save(None)
    assert not path.exists()
    result.samples["mine"] = 1
    with pytest.warns(UserWarning, match="without your changes"):
        result.save(path)
