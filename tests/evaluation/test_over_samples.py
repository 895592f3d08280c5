"""Measures over a prompt's samples, texts that were made elsewhere, and calibration on held-out prompts."""

from collections import Counter
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu

import lab
from lab import Chain, Greedy, Temperature, TopK
from lab.evaluation.metrics import measures
from tests.support.scripted import ScriptedModel
from tests.support.toy import ToyModel


def graded(answers):
    """A chain's texts from a row of answers for each prompt. A and B are correct, and - is no answer."""
    rows = [
        (prompt, sample, None if answer == "-" else answer, "correct" if answer in "AB" else "wrong")
        for prompt, row in enumerate(answers)
        for sample, answer in enumerate(row)
    ]
    return pd.DataFrame(rows, columns=["prompt_index", "sample", "extracted", "outcome"])


def won(answers):
    votes = Counter(answer for answer in answers if answer != "-")
    tied = [answer for answer, count in votes.items() if count == max(votes.values())]
    return sum(answer in "AB" for answer in tied) / len(tied) if tied else 0


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.text("AABxxyz-", min_size=1, max_size=9))
def test_pass_and_majority_are_the_means_over_every_choice_of_samples(answers):
    for k in range(1, len(answers) + 1):
        choices = list(combinations(answers, k))
        assert measures.values(graded([answers]), [f"pass@{k}", f"majority@{k}"]) == {
            f"pass@{k}": pytest.approx(np.mean([bool({"A", "B"} & set(one)) for one in choices])),
            f"majority@{k}": pytest.approx(np.mean(list(map(won, choices)))),
        }


def test_the_interval_of_pass_at_k_contains_the_truth():
    """Each prompt's chance of a correct text is uniform, so pass@3 is 1 - 1/4."""
    random, hits = np.random.default_rng(0), []
    for _ in range(300):
        answers = np.where(random.random((40, 6)) < random.random((40, 1)), "A", "x")
        low, high = measures.estimates(graded(answers), ["pass@3"])["pass@3"].interval()
        hits.append(low <= 0.75 <= high)
    assert 0.9 <= np.mean(hits) < 1


@pytest.fixture(scope="module")
def voted():
    texts = {
        "steady": [["7", "7.0", "Answer: 14/2", "8"]] * 12,
        "scattered": [["8", "8", "7", "no idea"]] * 12,
    }
    prompts = pd.DataFrame({"prompt": [f"{at}?" for at in range(12)], "answer": 7, "continuation": "7"})
    metrics = {
        "answers": lambda rows: len({row.extracted for row in rows}),
        "longest": lambda rows: rows.length.max(),
    }
    return lab.score(ScriptedModel({}), texts, prompts, group_metrics=metrics)


def test_tables_of_pass_at_k_and_majority(voted):
    passes = voted.pass_at([1, 2])
    assert (passes.index.names, list(passes)) == (["chain", "k"], ["value", "low", "high"])
    assert passes["value"].to_dict() == pytest.approx(
        {("steady", 1): 0.75, ("steady", 2): 1, ("scattered", 1): 0.25, ("scattered", 2): 0.5}
    )
    assert voted.majority(4)["value"].tolist() == [1, 0]
    assert voted.majority()["value"]["steady"].to_dict() == {1: 0.75, 2: 0.75, 4: 1}
    assert voted.summary.loc["scattered", ["pass@4", "majority@4"]].tolist() == [1, 0]
    assert voted.best_of_n("pass@2")["best"].tolist() == [1, 0.5]
    assert "| scattered | 50.0%" in voted.to_markdown("pass@2")
    assert list(voted.plot("intervals", "pass@2").data[0].x)[:2] == [1, 0.5]


def test_differences_over_samples_are_paired(voted):
    table = voted.compare(["pass@2", "majority@4", "within_unique", "answers"], baseline="scattered").table
    assert table["difference"].tolist() == pytest.approx([0.5, 1, 0.25, 1])
    assert (set(table["verdict"]), set(table["prompts"])) == ({"higher"}, {12})
    assert voted.intervals.loc[("steady", "longest")].tolist() == [12, 12, 12]


@pytest.mark.parametrize(
    ("k", "message"), [(5, "samples=5"), (0, "at least 1"), ([], "at least one"), ("2", "k must")]
)
def test_a_k_that_cannot_be_had(voted, k, message):
    with pytest.raises(lab.ParameterError, match=message):
        voted.pass_at(k)


def test_diversity_within_a_prompt(toy):
    result = lab.evaluate(
        toy, {"same": Greedy(), "varied": TopK(2)}, ["a", "b", "c"], max_tokens=6, samples=4
    )
    groups = result.samples.query("chain == 'varied'").groupby("prompt_index")["tokens"].agg(list)
    bleu = [
        sentence_bleu(texts[:at] + texts[at + 1 :], text, smoothing_function=SmoothingFunction().method1)
        for texts in groups
        for at, text in enumerate(texts)
    ]
    pairs = [len({tuple(text[at : at + 2]) for text in texts for at in range(5)}) / 20 for texts in groups]
    assert result.summary["within_self_bleu"].tolist() == pytest.approx([1, np.mean(bleu)])
    assert result.summary["within_distinct_2"]["varied"] == pytest.approx(np.mean(pairs))
    assert result.summary["within_unique"]["same"] == 0.25
    with pytest.raises(lab.ParameterError, match="needs prompts with answers"):
        result.majority(2)


def test_an_unfinished_prompt_is_left_out_of_measures_over_its_samples(toy):
    result = lab.evaluate(
        toy,
        Greedy(),
        ["a", "b"],
        max_tokens=1,
        samples=4,
        parallel=1,
        progress=lambda done: done >= 0.75,
        group_metrics=[len],
    )
    assert result.summary[["texts", "len", "within_unique"]].to_numpy().tolist() == [[6, 4, 0.25]]


def test_texts_made_elsewhere_get_the_measures_that_they_got_here(tmp_path):
    model, prompts = ScriptedModel({">": ["a b a b a b", "a b c", "a c é"]}), ["1>", "2>", "3>"]
    here = lab.evaluate(model, {"ours": lab.IgnoreEos()}, prompts, max_tokens=4, samples=3)
    texts = here.samples.groupby("prompt_index")["text"].agg(list)
    scored = lab.score(model, {"theirs": texts}, prompts, store=tmp_path / "s.db")
    shared = [
        "perplexity",
        "typicality",
        "repetition_1",
        "length",
        "self_bleu",
        "distinct_2",
        "within_unique",
    ]
    np.testing.assert_allclose(scored.intervals_of(shared), here.intervals_of(shared), atol=1e-6)
    assert scored.summary[["kept", "ended", "tokens_per_second"]].isna().all(axis=None)
    assert (scored.humans, scored.run(model, 0).text) == ([], texts[0][0])
    assert "Texts made elsewhere" in scored.to_markdown()
    assert set(lab.Result.combine({"a": here, "b": scored}).compare("length").table["difference"]) == {0}
    scored.export(tmp_path / "report.html")
    model.decodes = 0
    assert lab.score(model, {"theirs": texts}, prompts, store=tmp_path / "s.db").samples.equals(
        scored.samples
    )
    assert (model.decodes, lab.Result.load(tmp_path / "s.db").samples.equals(scored.samples)) == (0, True)


def test_given_texts_are_cut_marked_and_validated():
    prompts = pd.DataFrame({"prompt": list("abc"), "answer": "7"})
    result = lab.score(
        ScriptedModel({}), ["7\nQ: 8", "", "\nQ: 7"], prompts, stop="\nQ:", validate={"const": 7}
    )
    assert result.samples[["text", "outcome", "valid", "length"]].to_numpy().tolist() == [
        ["7", "correct", 1, 1],
        ["", "unparsed", 0, 0],
        ["", "unparsed", 0, 0],
    ]


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ({}, "no texts"),
        ("ab", "must be a list"),
        (["a"], "1 item for 2 prompts"),
        (["a", None], "For prompt 2"),
        (["a", ["a", "b"]], "the same number"),
        (["a", "x" * 200], "Prompt 2 .* don't fit the context"),
        (["a", "x<end>x"], "goes on after the model's end token"),
    ],
)
def test_texts_that_cannot_be_scored(toy, texts, message):
    with pytest.raises(lab.ParameterError, match=message):
        lab.score(toy, texts, ["a", "b"])
    assert toy.decodes == 0


@pytest.mark.parametrize("held_out", [0.25, 4])
def test_calibration_is_checked_on_prompts_that_it_did_not_see(held_out):
    prompts, seen = [{"prompt": [token], "id": token} for token in range(1, 17)], []
    options = {"max_tokens": 12, "tolerance": 0.2, "metrics": {"noted": lambda row: seen.append(row.id)}}
    found = lab.calibrate(ToyModel(), Temperature(), "t", 2.5, prompts, held_out=held_out, **options)
    searched, checked = set(seen[:-4]), seen[-4:]
    assert sorted([*searched, *checked]) == list(range(1, 17))
    again = lab.evaluate(ToyModel(), found.chain, [[token] for token in checked], max_tokens=12, seed=1)
    assert found.held_out.tolist() == [*again.intervals.xs("cross_entropy", level=1).iloc[0], 2.5, 4]
    assert "on 4 held-out prompts" in repr(found)


def test_calibration_that_does_not_carry_over_gets_a_warning():
    model = ScriptedModel({"open>": list("abcd"), "closed>": "a"})
    prompts, others = ([f"{at} {kind}>" for at in range(8)] for kind in ("open", "closed"))
    with pytest.warns(UserWarning, match="doesn't carry over: on 8 held-out prompts, 0.00"):
        lab.calibrate(model, TopK(), "k", 2, prompts, held_out=others, between=(1, 4), max_tokens=1)


def test_held_out_human_text_is_its_own_target(toy):
    texts = lab.evaluate(
        toy, lab.AllowedTokens(range(1, 24)) | Chain(), list("abcxy012"), max_tokens=9
    ).samples
    table = pd.DataFrame({"prompt": texts["prompt"], "continuation": texts["text"]})
    found = lab.calibrate(
        toy, Temperature(), "t", "human", table[:4], held_out=table[4:], max_tokens=9, tolerance=0.5
    )
    human = lab.evaluate(toy, Greedy(), table[4:], max_tokens=9).summary["cross_entropy"]["human"]
    assert found.held_out["target"] == pytest.approx(human)
    assert found.target != pytest.approx(human)


@pytest.mark.parametrize("held_out", [0, 1.5, 2, 0.99, True, float("nan")])
def test_some_prompts_must_be_left_to_search_on(toy, held_out):
    with pytest.raises(lab.ParameterError, match="held_out must be"):
        lab.calibrate(toy, Temperature(), "t", 2, ["a", "b"], held_out=held_out)
