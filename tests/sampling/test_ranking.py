"""The quick ways to a cut, against a full sort."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from lab.sampling.fast.ranking import highest, nearest_holding

SIZES = st.sampled_from([1, 7, 1024, 1025, 5003, 40_000])


def scores_of(seed, size, spread, ties):
    scores = np.random.default_rng(seed).normal(0, spread, size)
    return scores.round() if ties else scores


@given(st.integers(0, 999), SIZES, st.floats(0, 30), st.booleans(), st.integers(1, 400))
def test_the_highest(seed, size, spread, ties, count):
    scores, count = scores_of(seed, size, spread, ties), min(count, size)
    assert highest(scores, count).tolist() == sorted(np.argsort(-scores, kind="stable")[:count])


@given(st.integers(0, 999), SIZES, st.floats(0, 30), st.booleans(), st.floats(-0.1, 1.1), st.floats(0, 40))
def test_the_nearest_that_hold_a_mass(seed, size, spread, ties, mass, centre):
    logits = scores_of(seed, size, spread, ties)
    probs = np.exp(logits - logits.max()) / np.exp(logits - logits.max()).sum()
    distances = np.abs(logits.max() - centre - logits)
    order, wanted = np.argsort(distances, kind="stable"), nearest_holding(mass, probs, distances)
    fewest, most = probs[order].cumsum().searchsorted([mass - 1e-11, mass + 1e-11]) + 1
    assert wanted[order[: wanted.sum()]].all()
    assert min(fewest, size) <= wanted.sum() <= most
