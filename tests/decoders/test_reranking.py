import math
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sacrebleu.metrics import CHRF

import lab
from lab import BestOf, Mbr, Mirostat2, Xtc
from lab.generation.decoders.chrf import character_ngrams, chrf_of_ngrams
from tests.support.boards import LECTURE, chi_square_p, random_table, whole_texts
from tests.tiers import scaled

TEXTS = st.text("ab é\n\u00a0.", max_size=20)


def test_best_of_three_has_its_exact_distribution():
    table = random_table(1, depth=2)
    below, expected = 0.0, {}
    for text, probability in sorted(whole_texts(table).items(), key=lambda item: item[1]):
        expected[text] = (below + probability) ** 3 - below**3
        below += probability
    toy = lab.Toy(table)
    counts = Counter(lab.generate(toy, "Go", BestOf(3), seed=seed).text for seed in range(scaled(1000)))
    assert chi_square_p(counts, expected) > 0.001
    assert chi_square_p(counts, whole_texts(table)) < 0.001


def test_each_candidate_is_the_text_that_its_seed_gives_alone(toy):
    chain = Xtc(0.5) | Mirostat2(3)
    run = lab.generate(toy, "a", BestOf(70, chain=chain), max_tokens=4, seed=5)
    assert max(toy.batches) <= 64
    seeds = {run.search.entries[final.hypothesis].seed: final.hypothesis for final in run.search.finals}
    assert len(seeds) == 70
    assert 5 in seeds
    for seed, number in seeds.items():
        assert lab.generate(toy, "a", chain, max_tokens=4, seed=seed).tokens == run.search.tokens(number)


def test_the_score_may_be_per_token_or_a_function(toy):
    toy.end_logit = 2
    table = lab.generate(toy, "a", BestOf(8, score="mean_logprob")).search.to_frame()
    assert table["score"].tolist() == pytest.approx((table["logprob"] / table["length"]).tolist())
    run = lab.generate(toy, "a", BestOf(8, score=len))
    assert len(run.text) == max(map(len, table["text"])) == run.search.finals[0].score
    assert run.search.to_frame()["weight"].tolist() == [1 / 8] * 8


@pytest.mark.parametrize(
    ("score", "message"),
    [
        (lambda text: math.nan, "must be a number; got nan"),
        (lambda text: None, "must be a number; got None"),
        (lambda text: 1 / 0, "division by zero .* at line"),
    ],
)
def test_a_score_that_fails_keeps_the_candidates(score, message):
    with pytest.raises(lab.LabError, match=message) as caught:
        lab.generate(lab.Toy(LECTURE), "The", BestOf(4, score=score))
    assert sum(branch.stop_reason == "end" for branch in caught.value.run.branches) == 4


@given(TEXTS, TEXTS)
def test_chrf_is_sacrebleus(candidate, reference):
    ours = chrf_of_ngrams(character_ngrams(candidate), character_ngrams(reference))
    assert ours == pytest.approx(CHRF().sentence_score(candidate, [reference]).score)


@pytest.mark.parametrize("utility", ["chrf", lambda one, other: CHRF().sentence_score(one, [other]).score])
def test_mbr_scores_each_text_against_the_others(utility):
    run = lab.generate(lab.Toy(LECTURE), "The", Mbr(12, utility=utility))
    table = run.search.to_frame()
    texts = table["text"].tolist()
    assert 1 < len(set(texts)) < 12
    expected = [
        sum(CHRF().sentence_score(text, [other]).score for other in texts[:at] + texts[at + 1 :]) / 11
        for at, text in enumerate(texts)
    ]
    assert table["score"].tolist() == pytest.approx(expected)
    assert expected[texts.index(run.text)] == pytest.approx(max(expected))
