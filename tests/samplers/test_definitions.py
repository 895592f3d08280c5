"""Each stage does what its definition says. The definitions here are run from the text that is printed."""

import ast
import itertools

import numpy as np
import pytest
import regex
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.special import log_softmax, softmax

import lab
from tests.released.model import ReleasedModel
from tests.support.strategies import BUNDLED, SIZE, stages
from tests.tiers import examples

CONSTRAINTS = [lab.Grammar, lab.FormatEnforcer]
MODELS = {size: ReleasedModel(size) for size in (SIZE, 1024, 1025, 6000)}  # on both sides of each fast path


def printed(kind):
    """The functions of a stage's definition, as a student who pastes it gets them."""
    namespace = {"np": np}
    exec(str(kind.definition), namespace)
    return [namespace[function.__name__] for function in kind.definition.functions]


def only(logits, index):
    kept = np.full(len(logits), -np.inf)
    kept[index] = logits[index]
    return kept


def likeliest(logits, count):
    return only(logits, np.argsort(-logits, kind="stable")[: max(count, 1)])


def by_definition(stage, logits, tokens, figures):
    """The logits that the stage should pass on."""
    function, *_ = printed(type(stage))
    probs, log_probs = softmax(logits), log_softmax(logits)
    match stage:
        case lab.TopK(k):
            return only(logits, function(logits, k))
        case lab.TopP(value) | lab.MinP(value) | lab.TopA(value) | lab.Epsilon(value) | lab.Eta(value):
            return only(logits, function(probs, value))
        case lab.PLess():
            return only(logits, function(probs))
        case lab.Typical(p):
            return only(logits, function(log_probs, p))
        case lab.TopNSigma(n):
            return only(logits, function(logits, n))
        case lab.Xtc():
            return only(logits, function(log_probs, stage.probability, stage.threshold, figures["xtc_coin"]))
        case lab.Greedy():
            return only(logits, function(logits))
        case lab.TailFree(z):
            return likeliest(logits, function(probs, z))
        case lab.TopH(h):
            return likeliest(logits, function(logits, h))
        case lab.Mirostat1(tau):
            return likeliest(logits, function(logits, 2 * tau, stage.m, len(logits)))
        case lab.Mirostat2(tau):
            return only(logits, function(log_probs, 2 * tau))
        case lab.Temperature(t):
            return function(logits, t)
        case lab.DynamicTemperature(t):
            chosen = function(log_probs, t, stage.range, stage.exponent)
            return lab.Temperature.definition(logits, chosen if chosen > 1e-30 else 0)
        case lab.Smoothing(factor):
            return function(logits, factor, stage.curve)
        case lab.AdaptiveP(target):
            return function(probs, target, target)
        case lab.Penalties(repeat):
            counts = np.bincount(tokens, minlength=len(logits))
            counts[list(stage.exempt)] = 0
            return function(logits, counts, repeat, stage.frequency, stage.presence)
        case lab.Dry(multiplier):
            return function(logits, tokens, multiplier, stage.base, stage.allowed_length, stage.breakers)
        case lab.NoRepeatNgram(n):
            return only(
                logits, ~np.isin(np.arange(len(logits)), function(tokens, n) if n <= len(tokens) else [])
            )
        case lab.LogitBias(biases):
            return function(logits, dict(biases))
        case lab.IgnoreEos():
            return function(logits, [0])
        case lab.AllowedTokens(allowed):
            return only(logits, function(logits, allowed))
        case lab.Guidance(scale):
            second = MODELS[len(logits)].logits(np.array(stage.negative))
            return function(log_probs, log_softmax(second.astype(float)), scale)
        case lab.Contrast():
            second = MODELS[len(logits)].logits(tokens)
            return function(log_probs, log_softmax(second.astype(float)), stage.alpha, stage.beta)
        case lab.ThinkingBudget(budget):
            (closing,) = MODELS[len(logits)].tokenize(stage.end)
            return function(logits, figures["reasoning_tokens"] or None, budget, closing)
        case lab.Processor():
            return function(logits.astype(np.float32), tokens, stage.functions)


def instances(kind, size):
    """With none of the settings that a definition leaves out."""
    if kind is lab.AllowedTokens:
        return st.lists(st.integers(0, SIZE - 1), min_size=1).map(kind)
    if kind is lab.Guidance:
        return (
            st.floats(-1, 4).filter(lambda scale: scale != 1).map(lambda scale: kind(scale, negative=[3, 1]))
        )
    if kind is lab.Contrast:
        return st.builds(kind, st.just(MODELS[size]), alpha=st.floats(0, 1), beta=st.floats(0.01, 2))
    if kind is lab.ThinkingBudget:
        return st.builds(kind, st.integers(1, 3), opening=st.just("a"), end=st.just("y"))
    if kind is lab.Processor:
        return st.just(kind([lambda ids, scores: scores + len(ids), lambda _, scores: scores * 2]))
    fixed = {"enabled": True, "min_keep": 1, "last_n": -1, "include_prompt": True, "penalize_newline": True}
    return stages(kind, st.integers(0, 5), **fixed).filter(lambda stage: not stage.is_neutral)


@pytest.mark.parametrize("kind", [kind for kind in BUNDLED if kind not in CONSTRAINTS])
@examples(50)
@given(
    data=st.data(),
    size=st.sampled_from(list(MODELS)),
    seed=st.integers(0, 10**6),
    spread=st.sampled_from([0.1, 1, 3, 10]),
    with_ties=st.booleans(),
    history=st.lists(st.integers(1, 4), max_size=30),
)
def test_a_stage_equals_its_definition(kind, data, size, seed, spread, with_ties, history):
    stage, tokens = data.draw(instances(kind, size)), np.array(history, dtype=int)
    assume(all(isinstance(breaker, int) for breaker in getattr(stage, "breakers", ())))
    assume(history or kind is not lab.Contrast)
    logits = np.random.default_rng(seed).normal(0, spread, size)
    if with_ties:
        logits = (logits / spread).round(1) * spread
    step = stage.apply(logits, prompt=tokens, vocabulary=MODELS[size], seed=seed)
    with np.errstate(divide="ignore", over="ignore"):
        expected = by_definition(stage, logits, tokens, step.figures)
    if np.all(expected == -np.inf):  # a cut keeps one token at least
        expected = likeliest(logits, 1)
    np.testing.assert_allclose(step.trace().final.logits_by_id(size), expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("kind", CONSTRAINTS)
@pytest.mark.parametrize("pattern", ["(ab|c)*x?", "(yes|no), [0-2]{1,3}", "a[a-c]+b"])
def test_a_constraint_equals_its_definition(kind, pattern):
    """The regex package says which texts can be completed."""
    model, (mask,) = MODELS[SIZE], printed(kind)
    token_texts = [piece.decode() for piece in model.pieces]
    language = regex.compile(pattern)

    def can_be_completed(text):
        return bool(language.fullmatch(text, partial=True))

    def is_complete(text):
        return bool(language.fullmatch(text))

    for seed in range(5):
        text = ""
        for step in lab.generate(model, "a", kind(regex=pattern), max_tokens=8, seed=seed).steps:
            assert (step.probs > 0).tolist() == mask(
                text, token_texts, [0], can_be_completed, is_complete
            ).tolist()
            text += token_texts[step.token]


@pytest.mark.parametrize(
    ("stage", "update"),
    [
        (lab.Mirostat1(3, eta=0.2), lambda step: (step.figures["mu"], step.sampled_surprise, 3, 0.2)),
        (lab.Mirostat2(3, eta=0.2), lambda step: (step.figures["mu"], step.sampled_surprise, 3, 0.2)),
        (lab.AdaptiveP(0.3), lambda step: (step.figures["adaptive_average"], step.raw[step.token], 0.9)),
    ],
    ids=["Mirostat1", "Mirostat2", "AdaptiveP"],
)
def test_the_state_moves_as_the_definition_says(stage, update):
    *_, next_state = printed(type(stage))
    for step, following in itertools.pairwise(lab.generate(MODELS[SIZE], "a", stage, max_tokens=10).steps):
        assert update(following)[0] == pytest.approx(next_state(*update(step)))


@pytest.mark.parametrize("kind", BUNDLED)
def test_a_definition_fits_on_a_slide(kind):
    functions = [node for node in ast.parse(str(kind.definition)).body if isinstance(node, ast.FunctionDef)]
    bodies = [node.body[1:] if ast.get_docstring(node) else node.body for node in functions]
    assert sum(body[-1].end_lineno - body[0].lineno + 1 for body in bodies) <= 8


def test_a_stage_that_does_something_else_has_no_definition():
    class Preset(lab.TopP):
        p: float = 0.5

    class Other(lab.TopP):
        def apply(self, candidates, context):
            return candidates

    class Glossed(lab.Stage):
        definition: str = "a parameter like any other"

    assert (Preset.definition, Other.definition) == (lab.TopP(0.3).definition, None)
    assert Glossed("mine").definition == "mine"
