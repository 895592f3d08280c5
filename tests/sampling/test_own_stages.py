"""Stages that users write, and functions written for other libraries."""

import dataclasses
import sys

import numpy as np
import pytest

import lab
from lab import Chain, TopK
from tests.support.toy import ToyModel

FOUR = np.log([0.4, 0.3, 0.2, 0.1])


def kept(chain, **keywords):
    return np.flatnonzero(chain.apply(FOUR, **keywords).probs).tolist()


def test_a_class_needs_only_its_declaration():
    class DropBelow(lab.Stage):
        floor: float = lab.parameter(0.1, low=0, high=1)
        spare: list[int] = [0]

        def apply(self, candidates, context):
            return (candidates.probs >= self.floor) | np.isin(candidates.ids, self.spare)

    chain = Chain.parse("drop_below(0.25, spare=[3])")
    assert chain == Chain(DropBelow(0.25, spare=[3])) == Chain.parse(str(chain))
    assert (kept(chain), str(DropBelow())) == ([0, 1, 3], "DropBelow(0.1)")
    assert chain.apply(FOUR).why(2) == "“#2” is removed by DropBelow(0.25)."
    with pytest.raises(lab.ParameterError, match="from 0 to 1"):
        DropBelow(2)


def test_a_function_gets_the_text_form_figures_and_evaluation(toy):
    @lab.stage
    def near_top(candidates: "Unknown", gap: "float" = 1.0, *, context, least=1):  # noqa: F821
        """Keep the tokens within a gap of the best."""
        floor = candidates.logits.max() - gap
        context.report(floor=floor)
        return candidates.keep_top(max(least, (candidates.logits >= floor).sum()))

    assert Chain.parse("TopK(3) | NearTop(0.5, least=1)") == TopK(3) | near_top(0.5)
    assert kept(near_top(0.5)) == [0, 1]
    assert "floor" in lab.generate(toy, "a", near_top(), max_tokens=2).to_frame()
    texts = lab.evaluate(toy, {"own": "near_top(0)", "greedy": "Greedy"}, ["a"], max_tokens=9).samples.text
    assert texts[0] == texts[1]
    with pytest.raises(lab.ParameterError, match="near_top: least must be a whole number"):
        near_top(least=0.5)


def test_a_function_of_logits_indexes_them_by_token_id():
    @lab.stage
    def ban(logits, token: int):
        logits[token] = -np.inf
        return logits

    assert kept(lab.LogitBias("0-inf") | ban(2)) == [1, 3]
    with pytest.raises(lab.ParameterError, match="ban is missing a required argument: 'token'"):
        ban()


def test_declaring_it_again_replaces_it():
    for count in (1, 2):
        exec(
            f"@lab.stage\ndef few(candidates): return candidates.keep_top({count})",
            {"lab": lab, "__name__": "cell"},
        )
        assert len(kept(Chain.parse("few"))) == count


def test_a_bundled_name_is_not_taken_by_accident():
    @lab.stage
    def top_k(candidates, k: int = 1):
        return candidates

    assert Chain.parse("TopK(1) | topk(1) | top_k(1)") == TopK(1) | TopK(1) | top_k(1)
    with pytest.warns(UserWarning, match="Greedy means your stage"):

        class Greedy(lab.Stage):
            def apply(self, candidates, context):
                return candidates


def test_state_and_random_numbers_survive_rewinding(toy):
    class Restless(lab.Stage):
        def start(self, situation):
            return 0

        def apply(self, candidates, context):
            context.report(steps=context.state)
            return candidates.logits + context.random.normal(0, 3, len(candidates))

        def accept(self, outcome, context):
            return context.state + 1

    run = lab.generate(toy, "a", Restless() | lab.Greedy(), max_tokens=9, seed=1)
    frame = run.to_frame()
    assert frame.steps.tolist() == list(range(9))
    assert run.rewind(3).extend(6).to_frame().equals(frame)
    assert lab.generate(toy, "a", run.chain, max_tokens=9, seed=2).tokens != run.tokens


def test_a_stage_that_does_not_repeat_is_caught_before_it_shows_a_false_view():
    random = np.random.default_rng(0)

    @lab.stage
    def noisy(candidates):
        return candidates.logits + random.normal(size=len(candidates))

    with pytest.raises(lab.StageError, match=r"noisy gave another result.*context\.random"):
        _ = (TopK(3) | noisy() | TopK(2)).apply(FOUR).probs


def raising(error):
    raise error


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda c: 1 / 0, r"division by zero \(ZeroDivisionError at line \d+: .*1 / 0"),
        (lambda c: sys.exit(), "SystemExit"),
        (lambda c: raising(lab.StageError("mine")), "mine"),
        (lambda c: c.logits * np.nan, "NaN"),
        (lambda c: c.logits + np.inf, "infinite"),
        (lambda c: c.logits[:2], r"shape \(2,\), where there are 3 candidates and 4 token ids"),
        (lambda c: c.logits[None], r"shape \(1, 3\)"),
        (lambda c: None, "must return candidates.*got None"),
        (lambda c: c.ids, "whole numbers"),
        (lambda c: c.logits.fill(0), "work on a copy"),
        (lambda c: c.keep_top(0), "at least 1"),
        (lambda c: lab.Candidates(np.array([3]), np.zeros(1)), "token 3, which is not among"),
        (lambda c: lab.Candidates(c.ids, np.full(3, np.nan)), "NaN"),
    ],
)
def test_a_broken_stage_is_named(body, message):
    @lab.stage
    def broken(candidates):
        return body(candidates)

    with pytest.raises(lab.StageError, match=f"^broken failed: .*{message}"):
        (TopK(3) | broken()).apply(FOUR)


def test_candidates_built_by_hand_may_be_in_any_order():
    @lab.stage
    def pair(candidates):
        return lab.Candidates(np.array([2, 0]), np.log([3.0, 1.0]))

    np.testing.assert_allclose(pair().apply(FOUR).probs, [0.25, 0, 0.75, 0])


@pytest.mark.parametrize(
    ("signature", "message"),
    [
        ("", "must take the candidates"),
        ("strength=1.0", "must take the candidates"),
        ("input_ids, scores", r"lab\.Processor\(mine\)"),
        ("probs", "candidates.probs"),
        ("candidates, **options", "must name each parameter"),
        ("candidates, start: int = 1", "Rename that parameter"),
    ],
)
def test_a_function_that_cannot_be_a_stage(signature, message):
    with pytest.raises(lab.ParameterError, match=message):
        exec(f"@lab.stage\ndef mine({signature}): pass", {"lab": lab, "__name__": "cell"})


@pytest.mark.parametrize(
    "body", ["t = lab.parameter(0.5)", "t: 'Unknown' = 1", "def __init__(self): self.t = 1"]
)
def test_a_class_that_is_declared_wrongly(body):
    with pytest.raises(lab.ParameterError, match="Give each parameter a type and a plain default"):
        exec(f"class Mine(lab.Stage):\n {body}\nMine()", {"lab": lab, "__name__": "cell"})


def test_hooks_that_return_nothing_change_nothing(toy):
    class Quiet(lab.Stage):
        def start(self, situation):
            return 1

        def apply(self, candidates, context):
            context.report(count=context.state)
            return candidates.without([3])

        def accept(self, outcome, context):
            return context.state + 1 if context.position % 2 else None

        def why_removed(self, token, context):
            pass

    run = lab.generate(toy, "a", Quiet(), max_tokens=5)
    assert run.to_frame()["count"].tolist() == [1, 1, 2, 2, 3]
    assert run.steps[0].why(3) == "“c” is removed by Quiet."


def test_a_processor_gets_what_llama_would_give_it_once_for_each_token(toy):
    calls = []

    def counting(input_ids, scores):
        calls.append((input_ids.tolist(), input_ids.dtype, scores.dtype, int(np.isfinite(scores).sum())))
        scores[np.isfinite(scores).nonzero()[0][len(calls)]] += 100  # in place, and by its own count
        return scores

    run = lab.generate(toy, "ab", TopK(7) | lab.Processor(counting), max_tokens=4)
    assert all(step.probs[step.token] == pytest.approx(1) for step in reversed(run.steps))
    assert calls == [([*run.prompt_tokens, *run.tokens[:n]], np.intc, np.float32, 7) for n in range(4)]


@pytest.mark.llama
def test_llama_cpp_pythons_own_processors():
    import llama_cpp

    processors = llama_cpp.LogitsProcessorList([llama_cpp.llama.MinTokensLogitsProcessor(3, 0)])
    run = lab.generate(ToyModel(end_logit=50), "a", lab.Processor(processors))
    assert (len(run.tokens), run.stop_reason) == (4, "end")
    assert [step.stages[0].acted for step in run.steps] == [True, True, True, False]
    assert str(run.chain) == "Processor(<LogitsProcessorList>)"


def test_a_processor_that_changes_nothing_rounds_nothing():
    step = (lab.Temperature(0.7) | lab.Processor([lambda _, scores: scores] * 2)).apply(FOUR)
    assert not step.stages[1].acted
    assert str(step.chain[1]) == "Processor([<lambda>, <lambda>])"


def test_allowed_tokens():
    def after_last(batch_id, input_ids):
        return range(batch_id, input_ids.tolist()[-1])

    stage = lab.AllowedTokens(after_last)
    assert kept(stage, prompt=[3], generated=[2]) == [0, 1]
    assert kept(dataclasses.replace(stage, enabled=False)) == [0, 1, 2, 3]
    assert kept(lab.AllowedTokens({np.int64(3), 1})) == [1, 3]
    with pytest.raises(lab.StageError, match=r"Put AllowedTokens\(after_last\) before LogitBias"):
        kept(lab.LogitBias("0-inf") | stage, prompt=[1])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: lab.Processor(lambda ids, scores: None), r"Processor\(lambda\) failed: .*got None"),
        (lambda: lab.Processor(lambda ids, scores: scores[:2]), r"failed: .*shape \(2,\)"),
        (lambda: lab.Processor(lambda ids, scores: scores * np.nan), "failed: .*NaN"),
        (lambda: lab.Processor(lambda ids, scores: scores > 3), "not booleans"),
        (lambda: lab.AllowedTokens([[1], [2, 3]]), "a list of token ids"),
        (lambda: lab.Processor(3), "takes a function"),
        (
            lambda: lab.AllowedTokens(lambda batch, ids: [4]),
            r"AllowedTokens\(lambda\): Token ids run from 0 to 3",
        ),
        (lambda: lab.AllowedTokens(lambda batch, ids: None), "must be a list of token ids"),
        (lambda: lab.AllowedTokens(lambda batch, ids: []), "allows none here"),
        (lambda: lab.AllowedTokens("yes"), "takes a function"),
    ],
)
def test_a_broken_function_is_named(make, message):
    with pytest.raises(lab.LabError, match=message):
        make().apply(FOUR)
