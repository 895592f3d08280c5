"""A run whose decodes go ahead of its steps, against the same run taken step after step."""

import itertools
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lab
from lab import Chain, Grammar, Greedy, IgnoreEos, MinP, Mirostat2, Penalties, Resample, Temperature, TopK
from lab.generation.lookahead.guesser import Guesser
from lab.model.protocol import Schedule
from tests.support.strategies import chains
from tests.support.wide import WideModel
from tests.tiers import examples

DEFAULT, JSON = lab.preset("llama.cpp"), Grammar(file="json")
WORDS = Grammar('root ::= ([a-z0-9]+ " ")+')
GUESSED = [
    DEFAULT,
    JSON | DEFAULT,
    WORDS | DEFAULT,
    IgnoreEos() | Temperature(1.5) | TopK(30) | MinP(0.01),
    Chain(Greedy()),
    Chain(),
    Chain(Temperature(1.3)),
    Chain(Mirostat2(6)),
    WORDS | Temperature(0.9) | Mirostat2(6),
]
UNGUESSED = [
    Penalties(1.5) | DEFAULT,
    Resample(JSON, DEFAULT),
    Chain(Grammar('root ::= "yes no"', fast_forward=True)),
]


def facts(run):
    steps = [
        (one.token, one.surprise, one.entropy, one.kept, one.figures, one.logits.tobytes())
        for one in run.steps
    ]
    return steps, run.tokens, run.text, run.stop_reason, len(run.branches)


class StepByStep(lab.Run):
    def stream(self, max_tokens=64):
        yield from super().stream(max_tokens)


def both(chain, max_tokens=12, end_logit=6, context=200, overlap=True, **keywords):
    runs = (
        kind(WideModel(overlap=overlap, end_logit=end_logit, context=context), "a", chain, **keywords)
        for kind in (lab.Run, StepByStep)
    )
    return [run.extend(max_tokens) for run in runs]


@examples(60)
@given(
    chains(),
    st.integers(0, 99),
    st.integers(0, 9),
    st.sampled_from([None, "a", ["w1", " "]]),
    st.integers(5, 12),
    st.booleans(),
)
def test_any_chain_gives_the_same_run(chain, seed, max_tokens, stop, context, overlap):
    ahead, plain = both(chain, max_tokens, seed=seed, stop=stop, context=context, overlap=overlap)
    assert facts(ahead) == facts(plain)


@pytest.mark.parametrize("chain", GUESSED + UNGUESSED, ids=lambda chain: chain.label)
@pytest.mark.parametrize("overlap", [True, False])
def test_no_decode_is_wasted(chain, overlap):
    for seed, stop in enumerate([None, None, "b", "1"]):
        ahead, plain = both(chain, 20, seed=seed, stop=stop, overlap=overlap)
        assert facts(ahead) == facts(plain)
        assert ahead.model.decodes == len(ahead.tokens)
        assert ahead.model.callers == {threading.current_thread()}


@pytest.mark.parametrize("chain", GUESSED, ids=lambda chain: chain.label)
def test_most_tokens_are_guessed_and_rightly(chain):
    model = WideModel(24_000)
    steps, guesser = lab.generate(model, "a", chain, max_tokens=40).steps, Guesser(chain, model)
    guesses = [
        guesser.ready(step.situation, last.state)(step.logits) for last, step in itertools.pairwise(steps)
    ]
    assert all(guess in (step.token, None) for guess, step in zip(guesses, steps[1:], strict=True))
    assert guesses.count(None) <= len(guesses) / 3


@pytest.mark.parametrize("wrong", [0, 1, 7], ids=["an end token", "a stop string", "another token"])
@pytest.mark.parametrize("overlap", [True, False])
def test_a_wrong_guess_changes_nothing(wrong, overlap, monkeypatch):
    monkeypatch.setattr(Guesser, "ready", lambda *_: lambda _: wrong)
    ahead, plain = both(DEFAULT, end_logit=-30, stop="aaa" if wrong != 1 else "a", overlap=overlap)
    assert facts(ahead) == facts(plain)
    assert len(ahead.tokens) > 2


def test_a_step_is_taken_while_the_model_decodes(monkeypatch):
    model, taken, seen = WideModel(overlap=True), threading.Semaphore(0), []
    take, logits = lab.Run._take, model.logits
    run = lab.generate(model, "a", max_tokens=1)

    def decode(tokens, prompt_length):
        if len(tokens) > 3:  # by now the run is one token behind
            seen.append(len(tokens) - prompt_length - len(run.tokens))
            taken.release()
        return logits(tokens)

    def take_once_decoding(self, step):
        if 2 <= len(run.tokens) < 5:
            assert taken.acquire(timeout=30)
        return take(self, step)

    monkeypatch.setattr(model, "logits", decode)
    monkeypatch.setattr(lab.Run, "_take", take_once_decoding)
    assert len(run.extend(5).tokens) == 6
    assert seen == [1, 1, 1]


def test_on_a_cpu_the_steps_are_taken_in_bursts():
    model, behind = WideModel(end_logit=-30), []
    run, logits = lab.Run(model, "a"), model.logits

    def decode(tokens, prompt_length):
        behind.append(len(tokens) - prompt_length - len(run.tokens))
        return logits(tokens)

    model.logits = decode
    assert len(run.extend(20).tokens) == 20
    assert behind == [0, *range(16), 0, 1, 2]


def test_branches_that_were_decoded_before_are_not_decoded_again():
    ahead, plain = (run.rewind(3).extend(12) for run in both(DEFAULT, 8, end_logit=-30))
    assert facts(ahead) == facts(plain)
    assert ahead.model.decodes == 15


def test_a_users_stage_runs_on_the_calling_thread():
    seen = set()

    class Watching(lab.Stage):
        def apply(self, candidates, context):
            seen.add(threading.current_thread())
            return candidates

        def accept(self, outcome, context):
            seen.add(threading.current_thread())

    ahead, plain = both(Watching() | lab.Processor(lambda ids, scores: scores * 2) | DEFAULT)
    assert facts(ahead) == facts(plain)
    assert seen == {threading.current_thread()}


@pytest.mark.parametrize("chain", [DEFAULT, Chain(Mirostat2()), UNGUESSED[0]], ids=lambda chain: chain.label)
@pytest.mark.parametrize(
    "fault", [KeyboardInterrupt(), lab.ModelError("It failed."), np.nan, np.inf], ids=repr
)
@pytest.mark.parametrize("overlap", [True, False])
def test_a_failure_keeps_the_text_so_far_and_leaves_no_thread(chain, fault, overlap):
    model, threads = WideModel(overlap=overlap), threading.active_count()
    expected, logits = lab.generate(model, "a", chain, max_tokens=8).tokens, model.logits

    def failing(tokens, prompt_length):
        if len(tokens) == 5 and isinstance(fault, BaseException):
            raise fault
        return logits(tokens) + (fault if len(tokens) == 5 else 0)

    model.logits, run = failing, lab.Run(model, "a", chain)
    with pytest.raises(type(fault) if isinstance(fault, BaseException) else lab.ParameterError):
        run.extend(8)
    assert run.tokens == expected[:4]
    assert threading.active_count() <= threads
    if isinstance(fault, BaseException):
        model.logits = logits
        assert run.extend(4).tokens == expected


def test_a_grammars_dead_end_is_reported_with_the_text_so_far():
    with pytest.raises(lab.StageError, match="No token is left") as caught:
        lab.generate(WideModel(overlap=True), "a", Grammar('root ::= "c" "x" "y" "Z"') | DEFAULT)
    assert (caught.value.run.text, caught.value.run.stop_reason) == ("cxy", "error")


@pytest.mark.parametrize("overlap", [False, True])
def test_a_model_may_reuse_its_array_of_logits(overlap):
    model, buffer = WideModel(overlap=overlap), np.zeros(6000, np.float32)
    expected, logits = facts(lab.generate(model, "a", max_tokens=9)), model.logits
    model.logits = lambda tokens, prompt_length: np.add(
        logits(tokens), 0, out=buffer if len(tokens) % 3 else None
    )
    assert facts(lab.generate(model, "a", max_tokens=9)) == expected


@pytest.mark.parametrize("padding", [64, -10])
def test_logits_need_not_be_as_many_as_the_tokens(padding):
    model = WideModel(overlap=True)
    logits, expected = model.logits, lab.generate(model, "a", JSON | DEFAULT, max_tokens=5).tokens
    model.logits = lambda tokens, prompt_length: np.append(logits(tokens), [-np.inf] * 64)[: 6000 + padding]
    assert lab.generate(model, "a", JSON | DEFAULT, max_tokens=5).tokens == expected


def test_a_subclass_sees_every_step_in_its_own_stream():
    seen = []

    class Live(lab.Run):
        def stream(self, max_tokens=64):
            for step in super().stream(max_tokens):
                seen.append(step.token)
                yield step

    assert Live(WideModel(overlap=True), "a").extend(6).tokens == seen


def test_a_model_may_mean_something_else_by_schedule():
    model = WideModel()
    model.schedule = "cosine"
    assert len(lab.generate(model, "a", max_tokens=3).tokens) == 3


def test_a_real_model_gives_the_same_run(model, monkeypatch):
    cases = [(chain, "A JSON object about a cat:\n") for chain in (DEFAULT, JSON | DEFAULT, Mirostat2())]
    expected = [facts(lab.generate(model, prompt, chain, max_tokens=12)) for chain, prompt in cases]
    monkeypatch.setattr(type(model), "schedule", Schedule(model.threads, overlap=True))
    assert [facts(lab.generate(model, prompt, chain, max_tokens=12)) for chain, prompt in cases] == expected
