import math

import pytest

import lab
from lab import Beam, Grammar, Greedy, TopK
from tests.support.boards import LECTURE, random_table, top_two, whole_texts
from tests.tiers import scaled


def test_it_finds_the_text_that_greedy_misses():
    toy = lab.Toy(LECTURE)
    assert lab.generate(toy, "The", Greedy()).text == " nice woman"
    run = lab.generate(toy, "The", Beam(2))
    assert (run.text, run.stop_reason) == (" dog has", "end")
    assert run.logprob == pytest.approx(math.log(0.36))
    table = run.search.to_frame()
    assert table["text"].tolist() == [" dog has", " nice woman"]
    assert table["score"].tolist() == pytest.approx([math.log(0.36) / 3, math.log(0.2) / 3])
    assert table["weight"].tolist() == pytest.approx([36 / 56, 20 / 56])
    assert {branch.text for branch in run.branches} == set(table["text"])
    assert run.search.text(run.search.greedy_path[-1]) == " nice woman"


@pytest.mark.parametrize("penalty", [0, 1, 2.5, -1])
@pytest.mark.parametrize(("chain", "reshape"), [(None, dict), (TopK(2), top_two)])
def test_a_wide_beam_is_an_exhaustive_search(penalty, chain, reshape):
    for seed in range(scaled(15)):
        table = random_table(seed)
        scores = {
            text: math.log(probability) / (len(text.split()) + 1) ** penalty
            for text, probability in whole_texts(table, reshape=reshape).items()
        }
        run = lab.generate(lab.Toy(table), "Go", Beam(64, length_penalty=penalty, chain=chain))
        found = run.search.to_frame()
        assert dict(zip(found["text"], found["score"], strict=True)) == pytest.approx(scores)
        assert found["score"].is_monotonic_decreasing
        assert run.text == max(scores, key=scores.get)
        assert run.logprob == pytest.approx(math.log(whole_texts(table)[run.text]))


def test_a_width_of_one_is_greedy(toy):
    toy.end_logit = 2
    for prompt in ("a", "b", "xy", "yes", "no"):
        assert lab.generate(toy, prompt, Beam(1)).tokens == lab.generate(toy, prompt, Greedy()).tokens


def test_every_beam_follows_the_grammar(toy):
    grammar = Grammar('root ::= [abc]{3} "=" [012]')
    for chain in (grammar, lab.Resample(grammar, TopK(5))):
        texts = lab.generate(toy, "a", Beam(5, chain=chain)).search.to_frame()["text"]
        assert len(texts) == 5
        assert all(map(grammar.matches, texts))


def test_the_record_shows_where_the_greedy_path_was_pruned(toy):
    run = lab.generate(toy, "a", Beam(2), max_tokens=30)
    search, greedy = run.search, lab.generate(toy, "a", Greedy(), max_tokens=30).tokens
    last = search.greedy_path[-1]
    assert search.tokens(last) == greedy[: len(search.greedy_path)] != run.tokens
    assert all(last not in one.decoded for one in search.rounds)
    assert [step.token for step in run.hypothesis(last).steps] == search.tokens(last)


def test_beams_are_decoded_together_and_each_token_once(toy):
    run = lab.generate(toy, "abc abc abc", Beam(4), max_tokens=10)
    assert toy.batches == [1] + [4] * 9
    assert run.search.tokens_decoded == 1 + 4 * 9
    assert toy.fed == len(run.prompt_tokens) + 4 * 9
