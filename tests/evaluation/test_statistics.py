"""In simulation, intervals cover the truth, and equal chains are seldom called different."""

import numpy as np
import pandas as pd
import pytest

import lab
from lab import Greedy, Temperature, TopP
from lab.evaluation.metrics import measures
from lab.evaluation.statistics import bootstrap


@pytest.fixture(autouse=True)
def fewer_resamples(monkeypatch):
    monkeypatch.setattr(bootstrap, "_RESAMPLES", 500)


def simulated(random, difficulty, samples=3):
    """Each prompt's totals. Its samples share its difficulty, so they are not independent."""
    shape = len(difficulty), samples
    lengths = random.integers(5, 100, shape)
    bits = 3 + difficulty[:, None] + random.gamma(4, 0.2, shape) - 0.8
    loops = random.random(shape) < 0.3 + 0.2 * np.sign(difficulty)[:, None]
    totals = np.column_stack([(bits * lengths).sum(1), loops.sum(1)])
    return list(
        bootstrap.ratio_estimates(totals, np.column_stack([lengths.sum(1), np.full(shape[0], samples)]))
    )


@pytest.mark.parametrize("prompts", [5, 12, 50])
def test_intervals_cover_the_truth(prompts):
    random, hits = np.random.default_rng(0), []
    for _ in range(1000):
        found = [one.interval() for one in simulated(random, random.normal(0, 0.6, prompts))]
        hits.append([low <= truth <= high for (low, high), truth in zip(found, (3, 0.3), strict=True)])
    assert np.mean(hits, axis=0) == pytest.approx([0.95, 0.95], abs=0.025)


def test_the_interval_of_a_pooled_measure_covers_its_mean(monkeypatch):
    monkeypatch.setattr(bootstrap, "_HALVINGS", 60)
    random, found = np.random.default_rng(0), []
    for _ in range(200):
        tokens = [random.zipf(random.uniform(1.3, 1.6), 40).tolist() for _ in range(30)]
        texts = pd.DataFrame({"tokens": tokens, "prompt_index": range(30), "sample": 0})
        found.append(
            [
                (one.value, *one.interval())
                for one in measures.estimates(texts, ["distinct_2", "zipf"]).values()
            ]
        )
    values, lows, highs = np.transpose(found, (2, 0, 1))
    covered = np.mean((lows <= values.mean(0)) & (values.mean(0) <= highs), axis=0)
    assert covered == pytest.approx([0.95, 0.95], abs=0.05)


@pytest.mark.parametrize("chains", [2, 4])
def test_equal_chains_are_called_different_about_once_in_twenty(chains):
    random, alarms = np.random.default_rng(1), []
    for _ in range(1000):
        difficulty = random.normal(0, 0.6, 30)
        found = [simulated(random, difficulty)[0].transformed(np.exp2) for _ in range(chains)]
        pairs = [(one, other) for at, one in enumerate(found) for other in found[:at]]
        alarms.append(any(bootstrap.paired(*pair, len(pairs)).p < 0.05 for pair in pairs))
    assert 0.025 <= np.mean(alarms) <= 0.07


def test_one_chain_with_independent_seeds_through_the_whole_evaluator(toy):
    prompts = [[token] for token in range(1, 21)]
    results = [
        lab.evaluate(toy, TopP(0.9), prompts, max_tokens=5, seed=seed, progress=False) for seed in range(120)
    ]
    pairs = (
        lab.Result.combine({"a": one, "b": other})
        for one, other in zip(results[::2], results[1::2], strict=True)
    )
    assert 1 <= sum(pair.compare("cross_entropy").table["p"].item() < 0.05 for pair in pairs) <= 7


def test_verdicts_in_words(toy):
    chains = {"greedy": Greedy(), "hot": Temperature(2), "twin": "Temperature(2)"}
    result = lab.evaluate(toy, chains, [[token] for token in range(1, 21)], max_tokens=20)
    assert result.compare("perplexity").sentences == [
        "greedy has lower perplexity than hot.",
        "greedy has lower perplexity than twin.",
        "The data can't tell hot from twin on perplexity.",
    ]
    row = result.compare(baseline="greedy").table.iloc[0]
    assert row["difference"] == pytest.approx(
        result.summary["perplexity"]["hot"] - result.summary["perplexity"]["greedy"]
    )
    assert 0 < row["low"] < row["difference"] < row["high"]
    assert result.intervals["value"].unstack().loc[list(chains), result.measures].to_numpy() == pytest.approx(
        result.summary[result.measures].to_numpy(), nan_ok=True
    )
    assert result.intervals["high"]["hot", "loops"] == pytest.approx(
        0.168, abs=0.001
    )  # none in 20 is not none ever


def test_too_few_prompts_prove_nothing(toy):
    chains = {"greedy": Greedy(), "hot": Temperature(5)}
    differences = lab.evaluate(toy, chains, ["a", "b", "c"], samples=9).compare()
    assert set(differences.table["verdict"]) == {"can't tell"}
    assert differences.table[["low", "high"]].isna().all(axis=None)  # none may exclude 0
    assert "at least 7 prompts" in differences.method  # 3 / 2^6 is the first under 5%
    alone = lab.evaluate(toy, chains, ["a"], samples=2)
    assert alone.intervals["low"].isna().all()
    assert "One prompt gives no intervals" in alone._repr_html_()
    with pytest.raises(lab.ParameterError, match="Did you mean perplexity"):
        alone.compare("perplexty")


def test_intervals_hold_only_what_is_possible_and_claim_no_certainty(toy):
    chains, prompts = {"warm": Temperature(2), "hot": Temperature(5)}, [[token] for token in range(1, 13)]
    few = lab.evaluate(toy, chains, prompts[:4], max_tokens=4).intervals.loc["hot"]
    assert few.loc["perplexity"].tolist() == pytest.approx(np.exp2(few.loc["cross_entropy"]).tolist())
    assert few["low"]["distinct_3"] < few["value"]["distinct_3"] == few["high"]["distinct_3"] == 1
    never = lab.evaluate(toy, chains, prompts, max_tokens=9).compare("loops").table
    assert never[["low", "difference", "high"]].iloc[0].tolist() == pytest.approx(
        [-0.265, 0, 0.265], abs=0.001
    )
