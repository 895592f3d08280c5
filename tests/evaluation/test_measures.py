"""Each measure against an example worked by hand, or against another implementation."""

import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu

import lab
from lab import Chain, Grammar, Greedy, TopK
from lab.evaluation.metrics.answers import checked_extractor, grade
from lab.evaluation.metrics.diversity import NgramPool, distinct, self_bleu, zipf_slope
from lab.evaluation.metrics.per_text import ends_in_loop, measure, repetition
from lab.evaluation.statistics.curves import best_of_n
from tests.support.toy import ToyModel

HUMAN = pd.DataFrame({"prompt": ["a", "b", "c"], "continuation": [" xy012 xy012", " 0a0a0a0a", " yes no"]})


def test_the_measures_of_a_text_and_how_they_pool():
    assert [repetition([1, 2, 1, 2, 1, 2, 1], n) for n in (1, 2, 4, 6)] == pytest.approx(
        [5 / 7, 4 / 6, 2 / 4, 0]
    )
    assert math.isnan(repetition([1, 2, 3]))
    long = measure([7] * 5, surprise=[1] * 5, entropy=[2, 2, 2, 0, 0], kept=[10] * 5)
    short = measure([7], surprise=[7], entropy=[3], kept=[4])
    rows = pd.DataFrame([long, short, measure([], [], [], [])]).assign(
        chain="one",
        error=[None, None, "dead end"],
        stop_reason=["max_tokens", "end", "error"],
        seconds_per_token=[0.1, 0.25, None],
    )
    summary = lab.Result(rows, {}, {}).summary.loc["one"]
    # Pooled over the six tokens: 2^(12/6), not the mean of 2 and 128.
    assert summary.iloc[:8].tolist() == [4, 0.5, 1.5, 2, 9, 2, 3, 1]
    assert summary[
        ["signed_typicality", "ended", "reached_limit", "tokens_per_second"]
    ].tolist() == pytest.approx([3 / 6, 1 / 3, 1 / 3, 6 / 0.75])


@pytest.mark.parametrize(
    ("text", "loops"),
    [("xababab", True), ("xabab", False), ("abababx", False), ("bcabcabca", True), ("aaaaa", False)],
)
def test_loops(text, loops):
    assert ends_in_loop(list(text)) is loops


def test_distinct_and_zipf():
    pool = NgramPool([[1, 2, 1, 2], [2, 1, 3], [9]], 2)
    assert distinct(pool.counts(np.ones(3))) == 3 / 5  # 12 21 12, and 21 13
    assert distinct(pool.counts(np.array([1, 0, 1]))) == 2 / 3
    assert zipf_slope(np.array([4, 36, 9])) == pytest.approx(2)


@pytest.mark.parametrize("references", [1, 5, 29])
def test_self_bleu_is_nltks(references):
    random = np.random.default_rng(0)
    texts = [random.integers(0, random.choice([4, 30]), random.integers(1, 40)).tolist() for _ in range(30)]
    theirs = [
        sentence_bleu(
            (texts * 2)[at + 1 : at + 1 + references], text, smoothing_function=SmoothingFunction().method1
        )
        for at, text in enumerate(texts)
    ]
    assert list(self_bleu(texts, references)) == pytest.approx(theirs)


def test_self_bleu_is_the_same_in_blocks_and_with_empty_texts(monkeypatch):
    random = np.random.default_rng(1)
    texts = [random.integers(0, 3, random.integers(0, 9)).tolist() for _ in range(40)]
    whole = list(self_bleu(texts, 3))
    monkeypatch.setattr("lab.evaluation.metrics.diversity._TOKENS_AT_ONCE", 50)
    assert np.array_equal(list(self_bleu(texts, 3)), whole, equal_nan=True)
    assert np.isnan(whole).tolist() == [not text for text in texts]
    assert np.isnan(list(self_bleu([[], []], 1))).all()


def test_the_human_row_is_cut_to_length_and_coverage_needs_no_sampling(toy):
    result = lab.evaluate(
        toy, {"k": TopK(9), "json": Grammar(file="json") | Greedy()}, HUMAN, max_tokens=6, samples=2
    )
    runs = [
        lab.replay(toy, row.prompt, toy.tokenize(row.continuation)[:6], TopK(9)) for row in HUMAN.itertuples()
    ]
    steps, summary = [step for run in runs for step in run.steps], result.summary
    assert result.samples.query("chain == 'human'")["text"].tolist() == [run.text for run in runs]
    assert summary["cross_entropy"]["human"] == pytest.approx(np.mean([step.surprise for step in steps]))
    assert summary["coverage"]["k"] == pytest.approx(np.mean([step.probs[step.token] > 0 for step in steps]))
    assert (summary["kept_on_human"]["k"], summary["coverage"]["json"], summary["texts"]["human"]) == (
        9,
        0,
        3,
    )
    assert (
        summary["completed"]["json"]
        == (result.samples.query("chain == 'json'")["stop_reason"] == "end").mean()
    )
    first = result.by_position(1).query("chain == 'human' and position == 1")["cross_entropy"].item()
    assert first == pytest.approx(np.mean([run.steps[0].surprise for run in runs]))


def test_signed_typicality_is_zero_under_pure_sampling(toy):
    prompts = [[token] for token in range(1, 31)]
    intervals = lab.evaluate(toy, {"pure": Chain(), "cut": TopK(3)}, prompts, max_tokens=60).intervals
    assert intervals["low"]["pure", "signed_typicality"] < 0 < intervals["high"]["pure", "signed_typicality"]
    assert intervals["high"]["cut", "signed_typicality"] < 0


@pytest.mark.parametrize(
    ("text", "expected", "ended", "outcome"),
    [
        ("3 and 4 make 7.", "7.0", True, "correct"),
        ("The answer is $1,200, since 2 × 600.", "1200", True, "correct"),
        ("So \\boxed{-3} and", "3", False, "wrong"),
        ("Answer: **Paris**.\nIt is", "paris", False, "correct"),
        (" Paris.", "Paris", True, "correct"),
        ("Answer: 1", "12", False, "cut_off"),
        ("3 and 4 make 7", "7", False, "cut_off"),
        ("I don't know.", "7", True, "unparsed"),
        ("The answer is $\\boxed{B}$.", "B", True, "correct"),
        ("So \\boxed{\\frac{1}{2}}", "\\frac{1}{2}", True, "correct"),
        ("So \\boxed{\\frac{1}{2}}", "1", True, "wrong"),
        ("The answer is 1/2", "1", True, "wrong"),
        ("The answer is −5", "-5", True, "correct"),
        ("The answer is:\n42", "42", True, "correct"),
        ("**Answer**: B\nIt is", "B", False, "correct"),
        ("The answer isn't 5 but 6", "6", True, "correct"),
        ("0.5", ".5", True, "correct"),
        ("#### Step 1\nIt makes 18", "9 * 2 = 18\n#### 18", True, "correct"),
        ("Answer: 9 * 2\n#### 18\nQuestion: 4", "18", False, "correct"),
        ("#### 1", "1", False, "cut_off"),
    ],
)
def test_answers(text, expected, ended, outcome):
    assert grade(text, expected, ended, None)[1] == outcome


def test_accuracy_and_the_users_metrics(toy):
    def noughts(row):
        return row.text.count("0") + len(row.surprise) - row.length

    prompts = pd.DataFrame({"question": ["a", "b", "c", "x"], "answer": [0, 0, 1, None]})
    chains = {
        "zero": Grammar('root ::= "(0)"'),
        "mute": Grammar('root ::= "x"'),
        "long": Grammar('root ::= "x"{9}'),
    }
    with pytest.warns(UserWarning, match="The metric broken failed: division by zero"):
        result = lab.evaluate(
            toy,
            chains,
            prompts,
            max_tokens=5,
            extract=r"\((\d)\)",
            metrics={"noughts": noughts, "broken": lambda row: 1 / 0},
        )
    figures = result.summary[["accuracy", "unparsed", "cut_off", "noughts"]].to_numpy()
    np.testing.assert_allclose(figures, [[2 / 3, 0, 0, 1], [0, 1, 0, 0], [0, 0, 1, 0]])
    assert checked_extractor(r"\d")("1 2") == "2"


def test_a_judge_scores_the_text_in_its_own_tokens(model):
    judge, prompts = lab.load("openai-community/gpt2"), ["The old ferry", lab.Chat("Name a colour")]
    samples = lab.evaluate(model, TopK(5), prompts, max_tokens=12, judge=judge).samples
    for row in samples.itertuples():
        steps = lab.replay(judge, row.prompt, row.text, Chain()).steps
        assert row.judge_length == len(steps)
        assert row.judge_cross_entropy == pytest.approx(np.mean([step.surprise for step in steps]), abs=0.05)


@pytest.mark.llama
def test_perplexity_is_transformers():
    folder = Path(__file__).parents[1] / "model" / "reference"
    gpt2, theirs = (
        lab.load("openai-community/gpt2", dtype="f32"),
        json.loads((folder / "gpt2.json").read_text()),
    )
    assert lab.perplexity(gpt2, folder / "text.txt") == pytest.approx(theirs["perplexity"], rel=1e-3)
    assert lab.perplexity(gpt2, folder / "text.txt", window=32, stride=16) > 1.2 * theirs["perplexity"]


@pytest.mark.parametrize(("window", "stride"), [(200, 100), (8, 1), (8, 5), (9, 4)])
def test_a_sliding_window_scores_each_token_once(window, stride, monkeypatch):
    """The toy looks back three tokens, so a window that keeps three loses nothing."""
    monkeypatch.setattr("lab.evaluation.perplexity._CHUNK_CHARACTERS", 20)
    toy, text = ToyModel(), "x 01 yes no 2 x, y " * 9
    steps = lab.replay(toy, toy.tokenize(text)[:1], toy.tokenize(text)[1:], Chain()).steps
    assert lab.perplexity(toy, text, window, stride) == pytest.approx(
        2 ** np.mean([step.surprise for step in steps])
    )


def test_best_of_n():
    curves = best_of_n(
        pd.Series({"a": 1.0, "b": 2.0, "c": 6.0, "d": 4.0}), dict(zip("abcd", "pppk", strict=True)), True
    )
    assert curves["best"].tolist() == pytest.approx([3, (2 + 6 + 6) / 3, 6, 4])
