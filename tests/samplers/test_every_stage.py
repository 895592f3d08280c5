"""What must hold of every declared stage, with any settings."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import lab
from tests.support.strategies import BUNDLED, SAMPLERS, SIZE, stages
from tests.support.toy import PIECES, ToyModel
from tests.tiers import examples, scaled


def halve_odd(input_ids, scores):
    scores[1::2] /= 2
    return scores


EXAMPLES = {
    lab.Grammar: [lab.Grammar("root ::= [abc]+"), lab.Grammar(file="json")],
    lab.FormatEnforcer: [lab.FormatEnforcer(regex="[abc]+"), lab.FormatEnforcer({"type": "string"})],
    lab.Guidance: [lab.Guidance(2, negative="xy"), lab.Guidance(0.5, negative=lab.Chat("no"))],
    lab.Contrast: [lab.Contrast(ToyModel(end_logit=0), alpha=0.05)],
    lab.Processor: [lab.Processor(halve_odd)],
    lab.AllowedTokens: [
        lab.AllowedTokens([1, 2, 3]),
        lab.AllowedTokens(lambda _, ids: [1, 2, len(ids) % 9 + 3]),
    ],
}
TOY = ToyModel()
every_stage = pytest.mark.parametrize("kind", BUNDLED, ids=lambda kind: kind.__name__)


def instances(kind):
    return stages(kind) if kind in SAMPLERS else st.sampled_from(EXAMPLES[kind])


@every_stage
@examples(40)
@given(data=st.data())
def test_it_gives_a_distribution_changes_no_input_and_explains_itself(kind, data):
    stage = data.draw(instances(kind))
    values = data.draw(st.lists(st.floats(-60, 60, width=32), min_size=len(PIECES), max_size=len(PIECES)))
    history = data.draw(st.lists(st.integers(1, 4) | st.integers(0, SIZE - 1), max_size=30))
    logits, prompt, written = np.array(values, dtype=np.float32), np.array(history, dtype=int), repr(stage)
    step = stage.apply(logits, prompt=prompt, vocabulary=TOY, seed=data.draw(st.integers()))
    assert (logits.tolist(), prompt.tolist(), repr(stage)) == (values, history, written)
    assert step.probs.sum() == pytest.approx(1)
    assert step.kept >= 1
    assert step.probs[step.token] > 0

    (result,) = step.stages
    assert set(result.figures) <= set(stage.reports)
    assert all(math.isfinite(figure) for figure in result.figures.values())
    assert result.acted or np.allclose(result.before, result.after)
    assert not (result.acted and stage.is_neutral)
    assert result.acted != any(words in result.summary for words in ("does nothing", "switched off"))
    for token in data.draw(st.lists(st.integers(0, len(PIECES) - 1), max_size=4)):
        assert result.why(token).endswith(".")
        assert "whose rule is" not in result.why(token) or kind is lab.Processor


@every_stage
@examples(15)
@given(data=st.data())
def test_rewinding_gives_the_same_steps(kind, data):
    run = lab.generate(TOY, "abab", data.draw(instances(kind)), max_tokens=8, seed=data.draw(st.integers()))
    first = [(step.token, step.figures, step.probs.tolist()) for step in run.steps]
    length = data.draw(st.integers(0, len(first)))
    run.rewind(length).extend(8 - length)
    assert [(step.token, step.figures, step.probs.tolist()) for step in run.steps] == first


@every_stage
@examples(25)
@given(data=st.data())
def test_the_text_form_round_trips_or_is_refused_for_a_function(kind, data):
    stage = data.draw(instances(kind))
    if callable(getattr(stage, "fn", None)) or kind is lab.Contrast:
        with pytest.raises(lab.ChainError, match="stands for a Python function"):
            lab.Chain.parse(str(stage))
    else:
        assert lab.Chain.parse(str(stage)) == lab.Chain(stage)


@every_stage
def test_draws_follow_the_distribution_shown(kind):
    """Xtc's distribution depends on its coin, so its expected counts are summed over the steps."""
    acting = {lab.LogitBias: lab.LogitBias({3: 2}), lab.Penalties: lab.Penalties(1.5), lab.TopK: lab.TopK(5)}
    stage = acting.get(kind) or (EXAMPLES[kind][0] if kind in EXAMPLES else kind())
    logits = np.random.default_rng(1).normal(0, 1.3, len(PIECES))
    seeds = range(scaled(1000))
    steps = [stage.apply(logits, prompt=[1, 2, 3, 1, 2], vocabulary=TOY, seed=seed) for seed in seeds]
    drawn = np.bincount([step.token for step in steps], minlength=len(PIECES))
    expected = sum(step.probs for step in steps) if kind is lab.Xtc else len(steps) * steps[0].probs
    assert not drawn[expected == 0].any()
    cells = np.where(expected < 5, np.argmax(expected), np.arange(len(PIECES)))  # chi-square wants 5 a cell
    drawn, expected = (np.bincount(cells, counts)[np.unique(cells)] for counts in (drawn, expected))
    assert len(drawn) == 1 or stats.chisquare(drawn, expected).pvalue > 0.001
