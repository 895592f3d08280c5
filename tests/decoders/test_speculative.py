from collections import Counter

import numpy as np
import pytest

import lab
from lab import Grammar, Mirostat2, Speculative, Temperature, TopK, Xtc
from tests.support.boards import LECTURE, WORDS, chi_square_p, random_table, top_two, whole_texts
from tests.support.toy import ToyModel
from tests.tiers import scaled


def cooled(row):
    return {word: probability**2 for word, probability in row.items()}


@pytest.mark.parametrize(
    ("lookahead", "chain", "reshape"), [(1, None, dict), (4, Temperature(0.5), cooled), (2, TopK(2), top_two)]
)
def test_its_texts_are_the_targets(lookahead, chain, reshape):
    target, draft = random_table(1), random_table(2)
    toy, decoder = lab.Toy(target), Speculative(lab.Toy(draft), lookahead=lookahead, chain=chain)
    counts = Counter(lab.generate(toy, "Go", decoder, seed=seed).text for seed in range(scaled(1500)))
    assert chi_square_p(counts, whole_texts(target, reshape=reshape)) > 0.001
    if reshape is not top_two:  # the test can tell the two models apart
        assert chi_square_p(counts, whole_texts(draft, reshape=reshape)) < 0.001


def test_drafts_are_accepted_at_the_rate_of_the_overlap():
    p, q = [0.6, 0.3, 0.1], [0.2, 0.3, 0.5]
    toy, draft = (lab.Toy({"Go": dict(zip(WORDS, row, strict=True))}) for row in (p, q))
    runs = [lab.generate(toy, "Go", Speculative(draft), max_tokens=1, seed=seed) for seed in range(400)]
    assert np.mean([run.search.acceptance_rate for run in runs]) == pytest.approx(0.6, abs=0.075)
    run = next(run for run in runs if not run.search.acceptance_rate)
    (rejected,) = run.search.rounds[0].drafts
    assert (rejected.p, rejected.q, rejected.overlap) == pytest.approx((0.1, 0.5, 0.6))
    assert rejected.uniform > 0.1 / 0.5
    assert {toy.words[one.token]: one.residual for one in rejected.shares} == {" a": 1, " b": 0, " c": 0}
    assert run.text == " a"


@pytest.mark.parametrize("chain", [Xtc(0.5) | Mirostat2(3), Grammar("root ::= [abc]+ [012]{20}") | TopK(3)])
def test_a_perfect_draft_gives_the_plain_text_in_a_fifth_of_the_rounds(toy, chain):
    run = lab.generate(toy, "a", Speculative(ToyModel(), chain=chain), max_tokens=20, seed=3)
    assert run.tokens == lab.generate(toy, "a", chain, max_tokens=20, seed=3).tokens
    assert (run.search.acceptance_rate, len(run.search.rounds)) == (1, 4)
    assert (run.search.tokens_decoded, run.search.draft_tokens_decoded) == (20, 16)


def test_a_draft_that_has_no_token_leaves_it_to_the_model():
    draft = lab.Toy({"The": {" car": 1.0}})
    decoder = Speculative(draft, chain=Grammar('root ::= " dog has"'))
    assert lab.generate(lab.Toy(LECTURE), "The", decoder).text == " dog has"


def test_another_vocabulary_is_refused_and_the_text_kept(toy):
    run = lab.generate(toy, "a", max_tokens=3)
    tokens, run.chain = run.tokens, Speculative(lab.Toy(LECTURE))
    with pytest.raises(lab.ModelError, match="different vocabularies"):
        run.extend()
    assert (run.tokens, run.stop_reason) == (tokens, "error")


def test_on_a_real_model_the_drafts_are_checked_in_one_pass(model):
    run = lab.generate(model, "One, two, three,", Speculative(model, chain=lab.Greedy()), max_tokens=10)
    assert run.tokens == lab.generate(model, "One, two, three,", lab.Greedy(), max_tokens=10).tokens
    assert len(run.search.rounds) == 2
