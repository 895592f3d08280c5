"""Figures and sentences, on probabilities that can be checked by hand."""

import math

import numpy as np
import pytest

import lab

FOUR = np.log([0.4, 0.3, 0.2, 0.1])
BITS = 1.84644


@pytest.mark.parametrize(
    ("stage", "kept", "figures", "reason"),
    [
        (lab.TopK(2), [0, 1], {"top_k_logit": math.log(0.3)}, "it ranks 4, and only the top 2 stay"),
        (
            lab.TopP(0.6),
            [0, 1],
            {"top_p_mass": 0.7},
            "already hold 90% of the probability, and 60% is enough",
        ),
        (
            lab.MinP(0.5),
            [0, 1, 2],
            {"min_p_threshold": 0.2},
            "10% is below the threshold of 20%, which is 0.5 ×",
        ),
        (lab.TopA(1.5), [0, 1], {"top_a_threshold": 0.24}, "1.5 × the square of the favourite's 40%"),
        (lab.Epsilon(0.2), [0, 1, 2], {"epsilon_threshold": 0.2}, "10% is below the threshold of 20%"),
        (
            lab.Eta(0.25),
            [0, 1, 2],
            {"eta_threshold": 0.5 * 2**-BITS},
            "lowered from 25% for an entropy of 1.85",
        ),
        (lab.PLess(), [0, 1], {"p_less_threshold": 0.3}, "30%, the probability that two draws would agree"),
        (
            lab.TopH(0.6),
            [0, 1],
            {"top_h_budget": 0.6 * BITS},
            "1.85 bits of entropy, over the budget of 1.11",
        ),
        (
            lab.TopNSigma(1),
            [0, 1],
            {"sigma": 0.520626, "sigma_floor": math.log(0.4) - 0.520626},
            "is 2.66 deviations below the highest",
        ),
        (
            lab.Typical(0.4),
            [1, 2],
            {"typical_entropy": BITS, "typical_radius": math.log2(5) - BITS},
            "3.32 bits is 1.48 above the entropy",
        ),
        (lab.Mirostat2(1), [0, 1], {"mu": 2, "tau": 1}, "3.32 bits is above mu, 2.00"),
        (lab.Greedy(), [0], {}, "only the favourite, “#0”, stays"),
    ],
    ids=str,
)
def test_a_cut_gives_its_numbers_and_its_reason(stage, kept, figures, reason):
    step = stage.apply(FOUR)
    assert np.flatnonzero(step.probs).tolist() == kept
    assert step.figures == pytest.approx(figures, abs=1e-5)
    assert reason in step.why(3)


def test_xtc_reports_its_coin_and_the_distribution_follows_from_it():
    steps = [lab.Xtc(0.5, threshold=0.2).apply(FOUR, seed=seed) for seed in range(20)]
    assert {step.figures["xtc_fired"] for step in steps} == {True, False}
    for step in steps:
        fired = step.figures["xtc_coin"] < 0.5
        np.testing.assert_allclose(step.probs, [0, 0, 2 / 3, 1 / 3] if fired else np.exp(FOUR))
        assert ("only the least likely, “#2”, stays" if fired else "not under 0.5") in step.stages[0].why(0)


def test_dry_names_the_repeat(toy):
    logits = np.zeros(toy.vocabulary_size)
    step = lab.Dry(2, base=3).apply(logits, generated=toy.tokenize("012x 012"), vocabulary=toy)
    assert step.figures == {"dry_match": 3, "dry_penalty": 6}
    assert step.why("x") == (
        "The logit of “x” goes from 0 to -6: it would extend the repeat “012” of 3 tokens, "
        "which costs 2 × 3^1 = 6."
    )
    for breakers, match in [(["0"], 2), (["1"], 0), (["01"], 0), ([toy.id("0")], 2), (["x"], 0)]:
        stage = lab.Dry(2, breakers=breakers)
        assert (
            stage.apply(logits, prompt=toy.tokenize("012x 012"), vocabulary=toy).figures["dry_match"] == match
        )


def test_dry_says_when_a_breaker_or_its_window_is_why_it_does_nothing(toy):
    def summary(stage):
        return (
            stage.apply(np.zeros(toy.vocabulary_size), prompt=toy.tokenize("01\n01"), vocabulary=toy)
            .stages[0]
            .summary
        )

    assert "would go on with one" in summary(lab.Dry(1))
    assert "further back than last_n = 3" in summary(lab.Dry(1, last_n=3, breakers=[]))


def test_stages_that_move_logits():
    heated = lab.DynamicTemperature(1, range=0.5, exponent=2).apply(FOUR)
    assert heated.figures["temperature"] == pytest.approx(0.5 + (BITS / 2) ** 2, abs=1e-5)
    assert "divided by 1.35, the temperature for an entropy that is 92% of its maximum" in heated.why(0)
    assert lab.DynamicTemperature(0.5).apply([0, -700, -800]).kept == 1

    smooth = lab.Smoothing(0.5, curve=2).apply([3.0, 2.0, 1.0])
    assert smooth.trace().final.logits.tolist() == [3, 3 - 0.25 - 0.25, 3 - 1 - 2]
    assert "turns its distance of 2 from the highest into 3" in smooth.why(2)

    used = lab.Penalties(2, frequency=0.5).apply([4.0, 1.0], generated=[0, 1, 0])
    assert used.why(0).endswith(
        "to 1: the token occurs 2 times in the last 3, so the logit is divided by 2 and loses 2 × 0.5 + 0."
    )


def test_adaptive_p_moves_its_aim_against_the_average_and_ignores_forced_tokens(toy):
    stage = lab.AdaptiveP(0.25, decay=0.5)
    first = (stage | lab.AllowedTokens([0])).apply(FOUR)
    second = stage.apply(FOUR, state=first.state)
    assert second.figures == pytest.approx({"adaptive_average": 0.325, "adaptive_aim": 0.175})
    assert np.argmax(second.probs) == 2
    assert lab.replay(toy, "a", "xy0", stage).peek().figures["adaptive_average"] == 0.25


def test_no_repeat_ngram_yields_rather_than_leave_nothing(toy):
    logits, history = np.zeros(toy.vocabulary_size), toy.tokenize("01x01")
    banned = lab.NoRepeatNgram(3).apply(logits, prompt=history, vocabulary=toy)
    assert banned.why("x") == "NoRepeatNgram(3) removes “x”: it has followed “01” before."
    cornered = (lab.AllowedTokens([1, 2]) | lab.NoRepeatNgram(1)).apply(logits, prompt=[1, 2])
    assert "every token that came in would repeat a 1-gram, and one must stay" in cornered.stages[1].summary


@pytest.mark.parametrize(
    ("chain", "summary"),
    [
        ("TopP(1)", "TopP(1) does nothing here: this setting turns it off."),
        ("TopK(2, enabled=False)", "TopK(2) is switched off."),
        ("TopK(40)", "TopK(40) does nothing here: all 4 tokens that came in make the cut."),
        ("Greedy | Temperature(2)", "Temperature(2) does nothing here: only one token came in."),
        ("TopK(2) | LogitBias(3+5)", "removed every token that it names, so move it before them."),
        ("Dry(1)", "no token that came in would extend a repeat of 2 tokens or more."),
        ("TopK(3)", "TopK(3) keeps 3 of 4 tokens, removing 10% of the probability."),
        ("Temperature(0.5)", "changes 4 logits, taking the entropy from 1.85 to 1.56 bits."),
    ],
)
def test_summaries(chain, summary):
    assert lab.Chain.parse(chain).apply(FOUR).stages[-1].summary.endswith(summary)


def test_a_token_is_followed_through_the_chain():
    step = (lab.TopK(3) | lab.LogitBias({2: -1}) | lab.TopK(2) | lab.Temperature(1)).apply(FOUR)
    assert step.why(2) == (
        "The logit of “#2” goes from -1.609 to -2.609: it has a bias of -1. "
        "TopK(2) removes “#2”: it ranks 3, and only the top 2 stay."
    )
    assert step.why(0) == "No stage removes “#0” or changes its logit."
    assert step.stages[1].why(3) == "“#3” was already gone before LogitBias."
    assert "takes its probability from 40% to 44.4%" in step.stages[0].why(0)
    with pytest.raises(lab.ParameterError, match="from 0 to 3"):
        step.why(4)
