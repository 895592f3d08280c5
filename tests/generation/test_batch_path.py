"""Sampling a batch's texts together, against taking each through its stages alone."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lab
from lab import Chain, Epsilon, Grammar, Greedy, MinP, Mirostat2, Resample, Temperature, TopA, TopK, TopP
from lab.generation.batch.jobs import Job, Sample
from lab.generation.batch.sampling import advance_each, advance_together
from lab.sampling.step import Step
from tests.support.strategies import chains, stages
from tests.support.toy import ToyModel
from tests.support.wide import WideModel

MODELS = [ToyModel(end_logit=1), WideModel(end_logit=7)]
TOGETHER = st.one_of([stages(stage) for stage in (TopK, TopP, MinP, TopA, Epsilon, Temperature, Greedy)])
JSON = Grammar(file="json")
FIRST = st.sampled_from(
    [Chain(), Chain(), Chain(JSON), Chain(Grammar('root ::= "yes" [a-c]+', fast_forward=True))]
)
CHAINS = st.builds(
    lambda first, middle, last: Chain(
        *first, *(one for one in middle if type(one) is not lab.IgnoreEos), *last
    ),
    FIRST,
    st.just(Chain()) | chains(),
    st.lists(TOGETHER, max_size=4),
)


def sampled(advance, model, chains, adjust=lambda logits: logits):
    jobs = [Job(np.array([seed + 1]), chain, seed, max_tokens=4) for seed in range(3) for chain in chains]
    samples = [Sample(model, number, job) for number, job in enumerate(jobs)]
    while going := [sample for sample in samples if not sample.stop_reason]:
        advance([(sample, adjust(model.logits(sample.text.tokens))) for sample in going])
    kept = ("surprise", "entropy", "kept", "stop_reason", "error")
    return [
        (one.text.generated.tolist(), one.text.state, *(getattr(one, name) for name in kept))
        for one in samples
    ]


def assert_paths_agree(*arguments, threads=1):
    with ThreadPoolExecutor(2) as others:
        together = sampled(lambda work: advance_together(work, threads, others), *arguments)
    assert together == sampled(advance_each, *arguments)
    return together


@given(st.sampled_from(MODELS), st.lists(CHAINS, min_size=1, max_size=2), st.booleans(), st.integers(1, 3))
def test_the_batch_path_gives_what_the_row_path_does(model, chains, ties, threads):
    assert_paths_agree(model, chains, np.round if ties else np.asarray, threads=threads)


@pytest.mark.parametrize("model", MODELS, ids=["small", "large"])
def test_chains_that_cannot_go_together_keep_their_behaviour(model):
    class Flipped(TopP):
        def apply(self, candidates, context):
            return candidates.keep_top(2, by=-candidates.logits)

    others = [
        Resample(JSON, TopK(3)),
        TopK(9) | Flipped(),
        Mirostat2(3) | Temperature(2),
        TopK(300) | TopP(0.5),
    ]
    assert_paths_agree(model, [*others, TopK(9, enabled=False) | TopK(0) | Mirostat2(enabled=False)])


def test_cuts_land_where_they_do_on_paper():
    probs = np.log([0.4, 0.3, 0.2, 0.1], dtype=np.float64)
    texts = assert_paths_agree(
        ToyModel(), [Chain(TopP(0.7)), Chain(MinP(0.5)), Chain(Epsilon(0.1))], lambda _: probs
    )
    assert [text[4][0] for text in texts[:3]] == [2, 3, 4]


def test_a_temperature_that_overflows_stops_its_text_with_the_stages_message():
    texts = assert_paths_agree(WideModel(), [TopK(5) | Temperature(1e-308), Chain(TopK(5))])
    assert [text[-2] for text in texts[:2]] == ["error", "max_tokens"]


def test_the_default_chain_runs_no_stage_by_itself_and_builds_no_step(monkeypatch):
    model = WideModel(90_000, threads=2, overlap=True)
    expected = [lab.generate(model, "a", max_tokens=5, seed=text.seed).tokens for text in evaluated(model)]
    for owner, name in [(Step, "_keep"), (TopK, "apply"), (TopP, "apply"), (MinP, "apply")]:
        monkeypatch.setattr(owner, name, None)
    assert [text.tokens for text in evaluated(model)] == expected


def test_candidates_that_a_users_stage_keeps_outlast_the_models_array(monkeypatch):
    class Remembering(lab.Stage):
        def apply(self, candidates, context):
            return candidates if context.state is None else candidates.logits - context.state.logits

        def accept(self, outcome, context):
            return outcome.raw

    model, buffer = WideModel(), np.zeros(6000, np.float32)
    logits, chain = model.logits, Remembering() | TopK(5)
    model.logits = lambda tokens, prompt_length=None: np.add(logits(tokens), 0, out=buffer)
    (text,) = lab.evaluate(model, chain, ["a"], max_tokens=6).samples.itertuples()
    assert text.tokens == lab.generate(model, "a", chain, max_tokens=6, seed=text.seed).tokens


def evaluated(model):
    result = lab.evaluate(model, lab.preset("llama.cpp"), ["a"], max_tokens=5, samples=6, parallel=4)
    return list(result.samples.itertuples())
