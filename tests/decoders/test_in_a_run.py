"""What holds for every decoder in a run."""

import copy
import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import lab
from lab import Beam, BestOf, Grammar, Mbr, Mirostat2, Smc, Speculative, TopK
from lab.generation.search import searcher
from tests.support.boards import LECTURE
from tests.support.toy import ToyModel

SAMPLE = Path(__file__).parents[1] / "generation" / "samples" / "run-2.json"
DRAFT = {"The": {" nice": 0.2, " car": 0.8}, "The nice": {" guy": 1.0}}


class Contrary(ToyModel):
    def logits(self, tokens, prompt_length=None):
        return super().logits(tokens) + super().logits([*tokens, 1])


@pytest.fixture(params=["Beam", "BestOf", "Mbr", "Smc", "Speculative"])
def decoder(request):
    """Given a chain, and a draft in case it needs one."""

    def make(chain=None, draft=None):
        first = (draft or Contrary()) if request.param == "Speculative" else 4
        return getattr(lab, request.param)(first, chain=chain)

    return make


def test_each_hypothesis_has_the_steps_that_its_tokens_give_alone(toy, decoder):
    chain = TopK(8) | Mirostat2(2)
    run = lab.generate(toy, "a", decoder(chain), max_tokens=6)
    assert (len(run.steps), run.stop_reason, run.search.finished) == (6, "max_tokens", True)
    decodes = toy.decodes
    opened = [run.hypothesis(number) for number in range(len(run.search.entries))]
    assert toy.decodes == decodes
    for entry, one in zip(run.search.entries, opened, strict=True):
        alone = lab.Run(toy, "a", chain).retrace(one.tokens)
        assert one.logprob == pytest.approx(entry.logprob)
        for ours, theirs in zip(one.steps, alone.steps, strict=True):
            assert (ours.figures, ours.forced) == (theirs.figures, False)
            np.testing.assert_array_equal(ours.probs, theirs.probs)
    table = run.search.to_frame()
    assert (table["text"].iloc[0], table["weight"].sum()) == (run.text, pytest.approx(1))
    assert {branch.text for branch in run.branches} == set(table["text"])


def test_the_same_call_gives_the_same_search_and_no_new_branches(toy, decoder):
    run = lab.generate(toy, "a", decoder(), max_tokens=5, seed=9)
    table, count = run.search.to_frame(), len(run.branches)
    assert run.rewind(0).extend(5).search.to_frame().equals(table)
    assert len(run.branches) == count


def test_it_goes_on_from_the_text_so_far(toy, decoder):
    grammar = Grammar('root ::= "xy" [abc]{3}')
    run = lab.Run(toy, "a", decoder(grammar)).force("xy")
    streamed = list(run.stream())
    assert grammar.matches(run.text)
    assert run.text == "xy" + run.search.to_frame()["text"].iloc[0]
    assert tuple(streamed) == run.steps[2:]
    assert run.rewind(2).step() is run.steps[2]


def test_a_stop_string_ends_a_hypothesis(toy, decoder):
    run = lab.generate(toy, "a", decoder(Grammar('root ::= [xy]{2} "ab" "c"+')), stop="b")
    assert (run.text[2:], run.stop_reason) == ("a", "stop")
    assert {text[2:] for text in run.search.to_frame()["text"]} == {"a"}


def test_no_text_outgrows_the_context(decoder):
    run = lab.generate(ToyModel(context=6), "xy", decoder(), max_tokens=100)
    assert (len(run.tokens), run.stop_reason) == (4, "context")
    assert run.extend().tokens == run.tokens


def test_stopping_takes_one_pass_and_keeps_the_work(toy, decoder):
    run = lab.Run(toy, "a", decoder())
    rounds = run.stream_search(50)
    for count in (1, 2, 3):
        assert len(next(rounds).rounds) == count
    rounds.close()
    assert not run.search.finished
    assert len(run.tokens) >= 3
    assert {branch.text for branch in run.branches} == set(run.search.to_frame()["text"])
    assert run.search.to_frame()["weight"].isna().all()


def test_an_interrupt_keeps_the_work(decoder):
    class Interrupted(ToyModel):
        def logits(self, tokens, prompt_length=None):
            if len(tokens) > 8:
                raise KeyboardInterrupt
            return super().logits(tokens)

    run = lab.Run(Interrupted(), "a", decoder())
    with pytest.raises(KeyboardInterrupt):
        run.extend(20)
    assert len(run.tokens) >= 3
    assert run.text == run.search.to_frame()["text"].iloc[0]


def test_when_all_meet_a_dead_end_the_error_says_why_and_keeps_the_work(decoder):
    dead_end = decoder(Grammar('root ::= " nice has"'), lab.Toy(DRAFT))
    with pytest.raises(lab.StageError, match=r"Every hypothesis .* dead end. No token is left") as caught:
        lab.generate(lab.Toy(LECTURE), "The", dead_end)
    assert (caught.value.run.text, caught.value.run.stop_reason) == (" nice", "error")


def test_a_stage_that_fails_is_not_taken_for_a_dead_end(toy):
    @lab.stage
    def brittle(candidates, context):
        return candidates if context.generated.sum() % 2 == 0 else 1 / 0

    with pytest.raises(lab.StageError, match="brittle failed: division by zero"):
        lab.generate(toy, "a", Smc(8, chain=brittle()))


def test_a_search_too_wide_for_memory_is_refused_with_its_work():
    class Small(ToyModel):
        def most_slots(self, length, shared):
            return 3

    with pytest.raises(lab.ModelError, match=r"Beam\(8\): That takes 8 texts .* room for 3 texts") as caught:
        lab.generate(Small(), "a", Beam(8))
    assert len(caught.value.run.branches) == 8
    for decoder in (BestOf(8), Mbr(8)):  # they can draw a few at a time
        assert lab.generate(Small(), "a", decoder).tokens == lab.generate(ToyModel(), "a", decoder).tokens


def test_past_its_memory_a_search_computes_the_chosen_steps_again(toy, monkeypatch):
    whole = lab.generate(toy, "a", Beam(4), max_tokens=12)
    monkeypatch.setattr(searcher, "MAX_STEP_BYTES", 40_000)
    with pytest.warns(UserWarning, match="not all were kept"):
        run = lab.generate(toy, "a", Beam(4), max_tokens=12)
    assert run.search.to_frame().equals(whole.search.to_frame())
    assert run.tokens == whole.tokens
    assert (run.steps[0].recomputed, run.steps[-1].recomputed) == (False, True)
    last = run.search.finals[-1].hypothesis
    assert run.hypothesis(last).tokens == run.search.tokens(last)


def test_more_texts_than_a_run_has_branches_can_all_be_opened(toy):
    run = lab.generate(toy, "a", BestOf(250), max_tokens=2)
    assert (len(run.search.finals), len(run.branches)) == (250, 200)
    assert run.hypothesis(run.search.finals[-1].hypothesis).text == run.search.to_frame()["text"].iloc[-1]


def test_a_new_step_is_not_compared_with_all_its_siblings(monkeypatch):
    compared, repeats = [], lab.Step.repeats
    monkeypatch.setattr(lab.Step, "repeats", lambda *steps: compared.append(1) or repeats(*steps))
    run = lab.generate(lab.Toy(LECTURE), "The", BestOf(100))
    run.rewind(0).extend()
    assert 0 < len(compared) <= len(run.search.entries)


def test_a_search_is_saved_copied_and_pickled(decoder, tmp_path):
    toy = lab.Toy(LECTURE)
    run = lab.generate(toy, "The", decoder(TopK(2), lab.Toy(DRAFT)))
    run.save(tmp_path / "run.json")
    alone, recomputed = lab.Run.load(tmp_path / "run.json"), lab.Run.load(tmp_path / "run.json", toy)
    for twin in (alone, recomputed, copy.copy(run), pickle.loads(pickle.dumps(run))):
        assert (twin.text, twin.chain, twin.logprob) == (run.text, run.chain, run.logprob)
        assert (twin.search.entries, twin.search.rounds) == (run.search.entries, run.search.rounds)
        assert twin.search.to_frame().equals(run.search.to_frame())
        numbers = (
            [one.hypothesis for one in run.search.finals] if twin is alone else range(len(run.search.entries))
        )
        assert [twin.hypothesis(one).text for one in numbers] == list(map(run.search.text, numbers))


def test_a_run_with_no_search_is_still_saved_as_version_1(toy, tmp_path):
    lab.generate(toy, "a", max_tokens=1).save(tmp_path / "run.json")
    assert json.loads((tmp_path / "run.json").read_text())["version"] == 1


def test_the_sample_of_version_2_opens():
    assert json.loads(SAMPLE.read_text())["version"] == 2
    run = lab.Run.load(SAMPLE, lab.Toy(LECTURE))
    assert (run.chain, run.text) == (
        Speculative(DRAFT),
        lab.Run.load(SAMPLE).search.to_frame()["text"].iloc[0],
    )
    assert [draft.fate for draft in run.search.rounds[0].drafts] == ["rejected", "dropped"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda search: search["entries"][1].__setitem__(0, 1),
        lambda search: search["entries"][1].__setitem__(3, "<b>"),
        lambda search: search["finals"].append([99, 0, 0]),
        lambda search: search["pieces"].clear(),
        lambda search: search["entries"].clear(),
        lambda search: search.update(view="x"),
        lambda search: search["steps"].update({"1": 1}),
    ],
)
def test_a_damaged_search_is_refused(damage, tmp_path):
    document = json.loads(SAMPLE.read_text())
    damage(document["search"])
    (tmp_path / "run.json").write_text(json.dumps(document))
    with pytest.raises(lab.StoreError, match="is damaged"):
        lab.Run.load(tmp_path / "run.json")


def test_no_seed_picks_a_fresh_one_and_records_it(toy):
    run = lab.generate(toy, "a", seed=None)
    first = run.tokens
    assert lab.generate(toy, "a", seed=run.seed).tokens == first
    run.seed = None
    assert run.rewind(0).extend().tokens != first


def test_a_real_model_refuses_a_width_beyond_llama_cpp(tiny_gguf):
    with pytest.raises(lab.ModelError, match="room for 256 texts"):
        lab.generate(lab.load(tiny_gguf), "a", Beam(300), max_tokens=4)
