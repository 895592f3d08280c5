import math

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats

import lab
from lab import Chain, Greedy, LogitBias, Mirostat2, Temperature, TopK, TopP
from lab.sampling.rng import uniform
from tests.support.strategies import SIZE, chains
from tests.support.toy import PIECES, ToyModel

FOUR = np.log([0.4, 0.3, 0.2, 0.1])


@given(
    chains(),
    st.lists(st.floats(-60, 60, width=32), min_size=len(PIECES), max_size=len(PIECES)),
    st.lists(st.integers(0, SIZE - 1), max_size=20),
    st.integers(),
)
def test_any_chain_gives_a_distribution_and_is_pure(chain, values, history, seed):
    logits = np.array(values, dtype=np.float32)
    keywords = {"generated": history, "seed": seed, "vocabulary": ToyModel()}
    try:
        step = chain.apply(logits, **keywords)
    except lab.StageError as error:
        assume("No token is left" not in str(error))
        raise
    assert logits.tolist() == values
    assert step.probs.sum() == pytest.approx(1)
    assert step.probs[step.token] > 0
    counts = [len(logits), *(result.kept for result in step.stages)]
    assert counts == sorted(counts, reverse=True)
    assert counts[-1] == step.kept >= 1
    again = chain.apply(logits, **keywords)
    assert (again.token, again.state, again.surprise) == (step.token, step.state, step.surprise)


def test_views_and_figures_around_each_stage():
    step = (TopK(3) | TopK(1, enabled=False) | TopP(0.7)).apply(FOUR)
    np.testing.assert_allclose(step.raw, [0.4, 0.3, 0.2, 0.1])
    np.testing.assert_allclose(step.stages[2].before, [4 / 9, 3 / 9, 2 / 9, 0])
    np.testing.assert_allclose(step.stages[2].after, [4 / 7, 3 / 7, 0, 0])
    assert [result.kept for result in step.stages] == [3, 3, 2]
    assert [result.mass_removed for result in step.stages] == pytest.approx([0.1, 0, 2 / 9])
    assert step.stages[2].entropy == pytest.approx(stats.entropy([4, 3], base=2))
    assert step.entropy == pytest.approx(stats.entropy([4, 3, 2, 1], base=2))
    assert step.surprise == pytest.approx(-math.log2(step.raw[step.token]))
    assert step.sampled_surprise == pytest.approx(-math.log2(step.probs[step.token]))


def test_a_step_keeps_its_own_copy_of_the_logits():
    logits = FOUR.copy()
    step = Chain().apply(logits)
    logits[:] = 0
    np.testing.assert_allclose(step.raw, [0.4, 0.3, 0.2, 0.1])


@pytest.mark.parametrize("varied", ["seed", "position"])
def test_draws_follow_the_distribution(varied):
    chain, draws = TopK(3) | Temperature(0.7), 3000
    settings = [{"seed": n} if varied == "seed" else {"generated": np.zeros(n, int)} for n in range(draws)]
    counts = np.bincount([chain.apply(FOUR, **keywords).token for keywords in settings], minlength=4)
    assert counts[3] == 0
    assert stats.chisquare(counts[:3], draws * chain.apply(FOUR).probs[:3]).pvalue > 0.01


def test_noise_is_splitmix64():
    # The first outputs for the seed 1234567, from the generator's published reference.
    expected = np.array([6457827717110365317, 3203168211198807973, 9817491932198370423]) / 2**64
    np.testing.assert_allclose(uniform(1234567, np.arange(3)), expected.astype(float), rtol=1e-14)


def test_a_cut_changes_the_draw_only_when_it_removes_the_token_drawn():
    logits = np.random.default_rng(0).normal(0, 2, 500)
    for seed in range(200):
        free, cut = Chain().apply(logits, seed=seed), TopK(30).apply(logits, seed=seed)
        assert (cut.token == free.token) == (cut.probs[free.token] > 0)


def test_state_follows_a_stage_through_edits():
    state = (TopK(3) | Mirostat2(1)).apply(FOUR).state
    mu = (TopK(3) | Mirostat2(1)).apply(FOUR, state=state).figures["mu"]
    assert mu != 2
    assert (Mirostat2(4) | Greedy()).apply(FOUR, state=state).figures["mu"] == mu
    assert (Mirostat2(1) | Mirostat2(4)).apply(FOUR, state=state).figures == {
        "mu": mu,
        "tau": 1,
        "mu_1": 8,
        "tau_1": 4,
    }


def test_minus_infinity_in_the_logits_is_a_removed_token():
    step = lab.Typical(0.99).apply([0, -math.inf, 0])
    assert (step.kept, step.entropy) == (2, pytest.approx(1))


@pytest.mark.parametrize(
    ("logits", "message"),
    [
        ([0, math.nan], "NaN"),
        ([0, math.inf], "infinity"),
        ([-math.inf] * 2, "no token"),
        ([], "one number for each token"),
        ([[0, 1]], "one number for each token"),
        ([[0, 1], [2]], "one number for each token"),
        ("abc", "one number for each token"),
    ],
)
def test_bad_logits(logits, message):
    with pytest.raises(lab.ParameterError, match=message):
        TopK(1).apply(logits)


def test_bad_keywords(toy):
    for keywords, message in [
        ({"prompt": "text"}, "prompt must be a list of token ids"),
        ({"generated": [9]}, "from 0 to 3; generated holds 9"),
        ({"state": 3}, "an earlier step's state"),
        ({"seed": 0.5}, "seed must be a whole number"),
        ({"vocabulary": ["a"]}, "a model from lab.load"),
        ({"vocabulary": toy}, "4 logits for"),
    ]:
        with pytest.raises(lab.ParameterError, match=message):
            Chain().apply(FOUR, **keywords)


def test_a_stage_that_leaves_no_token_names_the_one_that_starved_it():
    with pytest.raises(
        lab.StageError, match=r"TopK\(1\) removed every token that LogitBias allows. Put LogitBias before"
    ):
        (TopK(3) | TopK(1) | Temperature(2) | LogitBias({0: -math.inf})).apply(FOUR)
    with pytest.raises(lab.StageError, match="LogitBias allows none here"):
        LogitBias(dict.fromkeys(range(4), -math.inf)).apply(FOUR)


def test_overflow_names_the_stage():
    with pytest.raises(lab.StageError, match=r"Temperature\(.*\) failed: a logit is NaN or infinite"):
        Temperature(1e-320).apply([1.0, 2.0])
