"""The float32 paths for a large vocabulary, against the same logits in float64, and against SciPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax, softmax
from scipy.stats import entropy

import lab
from lab import Chain, Epsilon, MinP, Mirostat2, TopA, TopK, TopP
from lab.sampling.candidates import LN2, Candidates
from lab.sampling.distribution import raw_candidates
from lab.sampling.drawing import draw, draw_key
from lab.sampling.fast.softmax import ERROR
from lab.sampling.rng import gumbel
from tests.support.strategies import chains, stages
from tests.support.wide import WideModel

LEADING_CUTS = [TopK, TopP, MinP, TopA, Epsilon, Mirostat2]


@st.composite
def rows(draw):
    random = np.random.default_rng(draw(st.integers(0, 999)))
    size, spread = draw(st.sampled_from([4096, 5003, 33_001])), draw(st.sampled_from([0, 0.01, 2, 4, 40]))
    row = random.normal(draw(st.sampled_from([0, 20, -110, 3e6])), spread, size)
    if draw(st.booleans()):
        row = row.round(1)  # many ties
    row[random.random(size) < draw(st.sampled_from([0, 0, 0.1, 0.99]))] = draw(
        st.sampled_from([-np.inf, -3e38])
    )
    return row.astype(np.float32)


def assert_alike(chain, row, seed=0):
    given = {"seed": seed, "vocabulary": WideModel(len(row)), "prompt": [1, 2, 3, 1, 2]}
    quick, plain = (chain.apply(logits, **given) for logits in (row, row.astype(np.float64)))
    assert (quick.token, quick.kept, quick.state) == (plain.token, plain.kept, plain.state)
    for one, other in zip(quick.trace().passes, plain.trace().passes, strict=True):
        assert np.array_equal(one.after.ids, other.after.ids)
        assert np.array_equal(one.after.logits, other.after.logits)
    assert quick.figures == pytest.approx(plain.figures, rel=2e-6)
    for name in ("surprise", "sampled_surprise", "entropy"):
        assert getattr(quick, name) == pytest.approx(getattr(plain, name), rel=2e-6, abs=1e-12)


@given(rows(), st.one_of([stages(cut) for cut in LEADING_CUTS]), chains(), st.integers(0, 99))
def test_a_step_is_the_one_that_float64_gives(row, cut, rest, seed):
    assert_alike(Chain(cut, *rest), row, seed)


@given(rows(), chains())
def test_any_stage_can_come_first(row, chain):
    assert_alike(chain, row)


@pytest.mark.parametrize("nudge", [-1e-5, -1e-7, -1e-9, 0, 1e-9, 1e-7, 1e-5])
@pytest.mark.parametrize("rank", [1, 7, 200])
def test_a_cut_that_float32_cannot_call_is_still_exact(rank, nudge):
    row = np.random.default_rng(rank).normal(0, 3, 9000).astype(np.float32)
    probs = np.sort(softmax(row.astype(float)))[::-1]
    edge = probs[rank] * (1 + nudge)
    cuts = Epsilon(edge), MinP(edge / probs[0]), TopA(edge / probs[0] ** 2), Mirostat2(-np.log2(edge) / 2)
    for cut in (*cuts, TopP(probs[:rank].sum() + nudge)):
        assert_alike(Chain(cut), row)


@given(rows(), st.sampled_from([0, 0.001, 0.5, 0.97, 1]), st.sampled_from([1, 5, 40, 300]))
def test_a_mask_leaves_what_it_does_of_plain_candidates(row, share, count):
    allowed = np.random.default_rng(count).random(len(row)) < share
    quick, plain = raw_candidates(row), Candidates.from_logits(row)
    assert quick.quick_mass_outside(allowed) == pytest.approx(plain.quick_mass_outside(allowed), 1e-5, 1e-30)
    quick, plain = quick.keep_ids(allowed), plain.keep_ids(allowed)
    assert len(quick) == len(plain)
    if len(plain) > 2:
        quick, plain = (one.without([3, 4, -1, len(row)]) for one in (quick, plain))
        assert (len(quick), quick.top_logit) == (len(plain), plain.top_logit)
        assert np.array_equal(quick.keep_top(count).ids, plain.keep_top(count).ids)
        assert np.array_equal(quick.holding_top(count).keep_top(count).ids, plain.keep_top(count).ids)
        assert quick.quick_entropy == pytest.approx(plain.entropy, rel=2e-6, abs=1e-12)
        assert np.array_equal(quick.logits_by_id(len(row)), plain.logits_by_id(len(row)))


@pytest.mark.parametrize("lead", [0, 10, 25, 60])
def test_the_figures_keep_six_digits_however_sure_the_model_is(lead):
    row = np.random.default_rng(0).normal(5, 2, 128_256).astype(np.float32)
    row[7] = row.max() + lead
    raw, others = raw_candidates(row), np.exp(np.delete(row, 7).astype(float) - row[7]).sum()
    assert raw.quick_surprise(7) == pytest.approx(np.log1p(others) / LN2, rel=1e-6, abs=0)
    assert raw.quick_surprise(8) * LN2 == pytest.approx(-log_softmax(row.astype(float))[8], abs=ERROR / 20)
    assert raw.quick_entropy == pytest.approx(entropy(softmax(row.astype(float)), base=2), rel=1e-6)


def test_scores_to_rank_by_may_be_a_list():
    assert Candidates.from_logits(np.zeros(4)).keep_top(2, by=[0, 3, 1, 2]).ids.tolist() == [1, 3]


def test_one_rows_buffers_are_not_taken_for_anothers():
    first, second = np.random.default_rng(0).normal(0, 3, (2, 5000)).astype(np.float32)
    raw, odd = raw_candidates(first), np.arange(5000) % 2 == 1
    assert raw.quick_entropy != raw_candidates(second).quick_entropy
    assert raw.quick_mass_outside(odd) == pytest.approx(softmax(first.astype(float))[::2].sum())


@pytest.mark.parametrize("at", [0, 2500, 4999])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_logit_that_is_no_number_is_refused(value, at):
    row = np.zeros(5000, np.float32)
    row[at] = value
    with pytest.raises(lab.ParameterError, match="NaN or infinity"):
        TopK(3).apply(row)
    with pytest.raises(lab.ParameterError, match="Every logit is minus infinity"):
        TopK(3).apply(np.full(5000, -np.inf, np.float32))


def test_a_mask_that_changes_when_a_step_is_looked_at_again_is_noticed():
    bans = iter(range(9))

    @lab.stage
    def fickle(candidates):
        return candidates.without([next(bans)])

    with pytest.raises(lab.StageError, match="gave another result"):
        fickle().apply(np.zeros(5000, np.float32)).trace()


@given(rows(), st.sampled_from([2, 24, 25, 4000, 40_000]), st.integers(0, 2**70), st.integers(0, 99))
def test_a_draw_is_the_highest_of_every_tokens_score(row, count, seed, position):
    candidates = Candidates.from_logits(row).keep_top(count)
    scores = candidates.logits - candidates.top_logit + gumbel(draw_key(seed, position), candidates.ids)
    assert draw(candidates, seed, position) == candidates.ids[scores.argmax()]
