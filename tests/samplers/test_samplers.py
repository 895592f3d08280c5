"""Each rule on a few numbers that can be checked by hand."""

import math

import numpy as np
import pytest

import lab
from lab import (
    Greedy,
    LogitBias,
    MinP,
    Mirostat1,
    Mirostat2,
    Penalties,
    TailFree,
    Temperature,
    TopK,
    TopP,
    Typical,
)

FOUR = np.log([0.4, 0.3, 0.2, 0.1])


def kept(chain, probs):
    return np.flatnonzero(chain.apply(np.log(probs)).probs).tolist()


@pytest.mark.parametrize(
    ("stage", "weights"),
    [
        (TopK(2), [4, 3, 0, 0]),
        (TopK(0), [4, 3, 2, 1]),
        (TopK(1, min_keep=3), [4, 3, 2, 0]),
        (TopP(0.7), [4, 3, 0, 0]),
        (TopP(0.71), [4, 3, 2, 0]),
        (TopP(0.9), [4, 3, 2, 0]),
        (TopP(0), [1, 0, 0, 0]),
        (MinP(0.5), [4, 3, 2, 0]),
        (MinP(0.75), [4, 3, 0, 0]),
        (MinP(1), [1, 0, 0, 0]),
        (Typical(0.2), [0, 1, 0, 0]),  # the entropy is 1.85 bits, and 0.3 is the nearest at 1.74
        (Typical(0.3), [0, 3, 2, 0]),
        (Typical(0.6), [4, 3, 2, 0]),
        (Temperature(0.5), [16, 9, 4, 1]),
        (Temperature(0), [1, 0, 0, 0]),
        (Greedy(), [1, 0, 0, 0]),
        (LogitBias({0: -math.inf, 3: math.log(5)}), [0, 3, 2, 5]),
        (Mirostat2(1), [4, 3, 0, 0]),  # mu starts at 2 bits: a probability of 0.25
        (Mirostat2(0), [1, 0, 0, 0]),
        (TopK(1, enabled=False), [4, 3, 2, 1]),
    ],
    ids=str,
)
def test_on_four_probabilities(stage, weights):
    np.testing.assert_allclose(stage.apply(FOUR).probs, np.divide(weights, sum(weights)), atol=1e-12)


def test_ties_at_a_cut_go_to_the_lower_id():
    assert kept(TopK(2), [0.2, 0.2, 0.4, 0.2]) == [0, 2]
    assert kept(Greedy(), [0.1, 0.4, 0.1, 0.4]) == [1]


def test_order_matters():
    probs = [0.40, 0.20, 0.15, 0.10, 0.08, 0.07]
    assert len(kept(MinP(0.3) | Temperature(2), probs)) == 3
    assert len(kept(Temperature(2) | MinP(0.3), probs)) == 6


@pytest.mark.parametrize(("z", "count"), [(0.4, 1), (0.7, 1), (0.8, 2), (0.95, 3), (1, 6)])
def test_tail_free(z, count):
    # The second differences are 0.15, 0.04, 0.03, 0.02: running shares of 0.63, 0.79, 0.92 and 1.
    assert len(kept(TailFree(z), [0.49, 0.24, 0.14, 0.08, 0.05, 0.04])) == count


@pytest.mark.parametrize(("z", "count"), [(0.25, 1), (0.75, 2), (0.99, 2)])
def test_tail_free_on_a_straight_line_gives_what_llama_cpp_tested_for(z, count):
    assert len(kept(TailFree(z), [0.1, 0.15, 0.2, 0.25, 0.3])) == count


def penalised(stage, logits, **keywords):
    return stage.apply(logits, **keywords).trace().final.logits.tolist()


def test_penalties_scale_by_sign_then_subtract():
    stage = Penalties(2, frequency=0.5, presence=0.25)
    assert penalised(stage, [4, -4, 4], prompt=[0], generated=[0, 1]) == [0.75, -8.75, 4]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"last_n": 1}, [2, 2, 1]),
        ({"last_n": 0}, [2, 2, 2]),
        ({"last_n": -1}, [1, 1, 1]),
        ({"include_prompt": False}, [2, 1, 1]),
        ({"exempt": [1]}, [1, 2, 1]),
    ],
)
def test_penalty_window(settings, expected):
    assert penalised(Penalties(2, **settings), [2, 2, 2], prompt=[0], generated=[1, 2]) == expected


def test_newline_switch_and_exempt_text(toy):
    history = toy.tokenize("a\n,")
    logits = np.full(toy.vocabulary_size, 2.0)
    for stage, expected in [
        (Penalties(2), [1, 1, 1]),
        (Penalties(2, penalize_newline=False), [1, 2, 1]),
        (Penalties(2, exempt=[","]), [1, 1, 2]),
    ]:
        after = penalised(stage, logits, generated=history, vocabulary=toy)
        assert [after[token] for token in history] == expected


def test_bias_by_text(toy):
    logits = np.zeros(toy.vocabulary_size)
    assert LogitBias({"yes": 100}).apply(logits, vocabulary=toy).token == toy.id("yes")
    with pytest.raises(lab.ParameterError, match=r"LogitBias: 'yesno' is not one token.*'yes' .*'no'"):
        LogitBias({"yesno": 1}).apply(logits, vocabulary=toy)
    with pytest.raises(lab.ParameterError, match="vocabulary=model"):
        LogitBias({"yes": 1}).apply(logits)
    with pytest.raises(lab.ParameterError, match="from 0 to 3; got 4"):
        LogitBias({4: 1}).apply(FOUR)


def test_bias_does_not_bring_a_token_back():
    assert kept(TopK(2) | LogitBias({3: 50}), [0.4, 0.3, 0.2, 0.1]) == [0, 1]


@pytest.mark.parametrize("feedback", ["sampled", "model"])
def test_mirostat_feedback(feedback):
    # A later stage changes what is drawn, but not which surprise Mirostat feeds back.
    chain = Mirostat2(1, eta=0.5, feedback=feedback) | Greedy()
    first = chain.apply(FOUR)
    surprise = -math.log2(4 / 7 if feedback == "sampled" else 0.4)
    assert first.figures == {"mu": 2, "tau": 1}
    assert chain.apply(FOUR, state=first.state).figures["mu"] == pytest.approx(2 - 0.5 * (surprise - 1))


@pytest.mark.parametrize("stage", [Mirostat1, Mirostat2])
@pytest.mark.parametrize(("feedback", "column"), [("sampled", "sampled_surprise"), ("model", "surprise")])
def test_mirostat_holds_its_own_surprise_at_tau(model, stage, feedback, column):
    # Mirostat can only lower surprise, so the temperature keeps more than tau within its reach.
    chain = lab.IgnoreEos() | Temperature(1.5) | stage(3, eta=0.5, feedback=feedback)
    frame = lab.generate(model, "The history of the town", chain, max_tokens=120, seed=1).to_frame()
    assert frame[column].mean() == pytest.approx(3, abs=0.25)


@pytest.mark.parametrize("logits", [[0.0] * 50, [1.0], -np.log(np.arange(1, 200)), [0, -5000, -9000]])
@pytest.mark.parametrize("tau", [0, 3, 5000])
def test_mirostat_1_on_degenerate_distributions(logits, tau):
    step = Mirostat1(tau).apply(logits)
    assert 1 <= step.kept <= len(logits)
    assert tau != 5000 or step.kept == len(logits) or len(logits) == 3
